#include "analyzer/stats/explain/origin.h"

#include "analyzer/stats/stack_source.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

/* How unlikely a concentration must be, if slow calls were a random draw. */
#define CHANCE 1e-4

/* ---- Callees ---- */

static struct slow_callee find_callee(const struct profile *profile, const struct tail *tail,
                                      const struct split *split)
{
    AUTO_FREE struct slow_callee *all = memory_calloc(profile->function_count, sizeof *all);
    for (int slow = 0; slow < 2; slow++) {
        const struct group *group = slow ? &tail->slow : &tail->typical;
        for (size_t i = 0; i < group->count; i++) {
            for (size_t j = 0; j < group->calls[i]->callee_count; j++) {
                const struct callee_cost *cost = &group->calls[i]->callees[j];
                struct slow_callee *callee = &all[cost->function->index];
                callee->function = cost->function;
                *(slow ? &callee->slow_ns : &callee->typical_ns) +=
                    (double)cost->time_ns / (double)group->count;
                *(slow ? &callee->slow_calls : &callee->typical_calls) +=
                    (double)cost->calls / (double)group->count;
            }
        }
    }
    struct slow_callee best = {0};
    for (size_t i = 0; i < profile->function_count; i++)
        if (all[i].slow_ns - all[i].typical_ns > best.slow_ns - best.typical_ns)
            best = all[i];

    /* Noise also makes callees slower, but it does not raise their number of calls. */
    double extra_ns = best.slow_ns - best.typical_ns;
    bool called_more = best.slow_calls >= 1.25 * best.typical_calls + 0.5 &&
                       extra_ns >= 0.25 * split->typical[PROFILE_TIME];
    if (extra_ns < 0.5 * split->gap_ns || !(split->reported_count || called_more))
        return (struct slow_callee){0};
    return best;
}

/* ---- Measured callers and threads ---- */

typedef const void *subject_of(const struct tail_call *tail_call);

static const void *caller_of(const struct tail_call *tail_call)
{
    return tail_call->node && tail_call->node->parent ? tail_call->node->parent->function : NULL;
}

static const void *thread_of(const struct tail_call *tail_call)
{
    return tail_call->thread;
}

static size_t count_with(const struct group *group, subject_of *subject, const void *wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++)
        count += subject(group->calls[i]) == wanted;
    return count;
}

/* The subject of more than half of the calls, if there is one (Boyer-Moore majority vote). */
static const void *leader(const struct group *group, subject_of *subject)
{
    const void *candidate = NULL;
    size_t lead = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (!lead)
            candidate = subject(group->calls[i]);
        lead = subject(group->calls[i]) == candidate ? lead + 1 : lead - 1;
    }
    return candidate;
}

static struct concentration find_concentration(const struct tail *tail, subject_of *subject)
{
    const void *candidate = leader(&tail->slow, subject);
    size_t slow = count_with(&tail->slow, subject, candidate);
    double typical = (double)count_with(&tail->typical, subject, candidate);
    double typical_count = (double)tail->typical.count, slow_count = (double)tail->slow.count;
    double chance = gsl_cdf_binomial_Q((unsigned)slow - 1, (typical + 1) / (typical_count + 2),
                                       (unsigned)tail->slow.count);
    if (!candidate || (double)slow < 0.7 * slow_count || chance > CHANCE ||
        typical / typical_count > 0.6 * (double)slow / slow_count)
        return (struct concentration){0};
    return (struct concentration){candidate, slow, typical / typical_count};
}

/* ---- Native callers ---- */

struct call_site {
    UT_hash_handle hh;
    const char *name;
    uint64_t calls;
    double time_ns;
};

static const char *caller_name(struct symbolizer *symbolizer, const struct profile_stack *stack)
{
    return stack->depth ? stack_frame_source(symbolizer, &stack->frames[0]).frames[0].name : "";
}

/* Unless the slow calls block, the gap shows in CPU time too, and CPU time excludes preemption. */
static bool gap_is_on_cpu(const struct split *split)
{
    double waiting_ns = 0;
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        waiting_ns += cause_is_off_cpu(kind) ? split->causes[kind].ns : 0;
    return split->cpu >= 0 && waiting_ns < 0.15 * split->gap_ns;
}

static double own_time_ns(const struct profile_stack *stack, const struct split *split)
{
    if (!gap_is_on_cpu(split))
        return (double)stack->totals[PROFILE_TIME];
    double usual_wait_ns = fmax(split->typical[PROFILE_TIME] - split->typical[split->cpu], 0);
    return (double)stack->totals[split->cpu] + usual_wait_ns * (double)stack->calls;
}

/* In sums of elapsed time, one preempted call can make a rare caller look slow. */
static bool slowest_calls_agree(const struct profile_function *function,
                                struct symbolizer *symbolizer, const char *name)
{
    int votes = 0;
    for (size_t i = 0; i < function->slowest_count; i++) {
        const struct profile_call *call = &function->slowest[i];
        if (call->stack && !call->preempted)
            votes += strcmp(caller_name(symbolizer, call->stack), name) == 0 ? 1 : -1;
    }
    return votes >= 0;
}

static struct native_caller find_native(const struct profile *profile, const struct tail *tail,
                                        const struct split *split, struct symbolizer *symbolizer)
{
    struct arena arena = {0};
    struct call_site *sites = NULL, all = {0}, best = {0}, *site;
    for (size_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = profile->stacks[i];
        if (stack->node->function != tail->function)
            continue;
        const char *name = caller_name(symbolizer, stack);
        HASH_FIND_STR(sites, name, site);
        if (!site) {
            site = arena_alloc(&arena, 1, sizeof *site);
            site->name = name;
            HASH_ADD_KEYPTR(hh, sites, name, strlen(name), site);
        }
        site->calls += stack->calls;
        all.calls += stack->calls;
        site->time_ns += own_time_ns(stack, split);
        all.time_ns += own_time_ns(stack, split);
    }
    double mean_ns = all.time_ns / fmax((double)all.calls, 1), best_excess = 0;
    for (site = sites; site; site = site->hh.next) {
        double excess = site->time_ns - (double)site->calls * mean_ns;
        if (excess > best_excess && site->calls < all.calls) {
            best_excess = excess;
            best = *site;
        }
    }
    HASH_CLEAR(hh, sites);
    arena_free(&arena);
    if (best.calls < 5)
        return (struct native_caller){0};

    struct native_caller caller = {best.name, best.calls, best.time_ns / (double)best.calls,
                                   (all.time_ns - best.time_ns) / (double)(all.calls - best.calls)};
    double gap_of_all = split->gap_ns * (double)all.calls / 100;
    if (caller.mean_ns < 2 * caller.others_mean_ns || best_excess < gap_of_all / 2 ||
        !(gap_is_on_cpu(split) || slowest_calls_agree(tail->function, symbolizer, best.name)))
        return (struct native_caller){0};
    return caller;
}

struct origin origin_find(const struct profile *profile, const struct tail *tail,
                          const struct split *split, struct symbolizer *symbolizer)
{
    struct origin origin = {.callee = find_callee(profile, tail, split)};
    /* A burst of noise may coincide with one phase of a program, so require a clear gap. */
    const struct tail_call *middle = tail->slow.calls[tail->slow.count / 2];
    double middle_ns = (double)middle->values[PROFILE_TIME];
    bool clear =
        split->reported_count || (middle_ns >= 2.5 * split->typical[PROFILE_TIME] &&
                                  middle_ns > (double)profile->events[PROFILE_TIME].probe_noise);
    if (clear && !tail->from_totals) {
        origin.caller = find_concentration(tail, caller_of);
        origin.thread = find_concentration(tail, thread_of);
    }
    if (clear && !origin.caller.subject)
        origin.native = find_native(profile, tail, split, symbolizer);
    origin.value = slow_value_find(profile, tail, split);
    origin.any = origin.callee.function || origin.caller.subject || origin.thread.subject ||
                 origin.native.name || origin.value.argument;
    return origin;
}

/* ---- An example ---- */

static bool comes_from(const struct profile_call *call, const struct origin *origin,
                       struct symbolizer *symbolizer)
{
    const struct tail_call tail_call = {.node = call->node, .thread = call->thread};
    return (!origin->caller.subject || origin->caller.subject == caller_of(&tail_call)) &&
           (!origin->thread.subject || origin->thread.subject == thread_of(&tail_call)) &&
           (!origin->native.name ||
            strcmp(origin->native.name, caller_name(symbolizer, call->stack)) == 0);
}

/* The very slowest call may have another cause, and its stack would then contradict the answer. */
const struct profile_call *origin_example(const struct origin *origin,
                                          const struct profile_function *function,
                                          struct symbolizer *symbolizer)
{
    for (size_t i = 0; i < function->slowest_count; i++) {
        const struct profile_call *call = &function->slowest[i];
        if (call->stack && !call->preempted && comes_from(call, origin, symbolizer))
            return call;
    }
    return NULL;
}
