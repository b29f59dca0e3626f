#include "analyzer/stats/auto_choice.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/stats/breakdown.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/text.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_AT_ONCE = 24,
    MOST_EVER = 400,
    ENOUGH_SAMPLES = 200,
    LONGEST_ROUND_NS = 2000000000,   /* for a program that mostly waits */
    PROBE_NS = 100,                  /* a measured call, on a slow machine */
    SHORTEST_CALL_NS = 3 * PROBE_NS, /* on average; the probe would disturb a shorter one */
    ENOUGH_CALLS = 100,
    LEAST_CPU_PARTS = 20, /* a program counts as using this part of a CPU at least */
};

static const double least_share = 0.02;
static const double wrapper_share = 0.9; /* of a function's time, in one callee */
static const double idle_share =
    0.8; /* of a function's time, which makes it a thread's main loop */
/* Without it, noise would sooner or later drop functions that fit the allowance. */
static const double tolerance = 1.6;

/* Waits for a CPU say nothing about a function, and neither do idle ones. */
struct time {
    uint64_t cpu, waiting;
};

/* A function, from one round to the next. */
struct known {
    char *key;
    enum { UNTRIED, ON_TRIAL, KEPT, DROPPED } state;
    char *selector, *module_path; /* once it is tried */
    struct time before;
    double mean_ns; /* of its measured calls */
    uint64_t calls_before, recent_calls;
    UT_hash_handle hh;
};

struct auto_choice {
    struct known *functions;
    size_t tried, dropped;
    struct moment {
        struct time time;
        uint64_t samples, ns;
    } proposed, reviewed;
};

/* One function within one round. */
struct candidate {
    const struct sampled_function *function;
    struct known *known; /* NULL if it cannot be chosen */
    struct time time;
    double share;
    size_t main_callee; /* a function index, found by a majority vote */
    double votes, in_main_callee, in_all;
    const struct sampled_stack *last_stack; /* so that recursion counts once in `time` */
};

struct auto_choice *auto_choice_open(void)
{
    return memory_calloc(1, sizeof(struct auto_choice));
}

void auto_choice_close(struct auto_choice *choice)
{
    struct known *known = choice->functions;
    HASH_CLEAR(hh, choice->functions);
    for (struct known *next; known; known = next) {
        next = known->hh.next;
        free(known->key);
        free(known->selector);
        free(known->module_path);
        free(known);
    }
    free(choice);
}

size_t auto_choice_dropped(const struct auto_choice *choice)
{
    return choice->dropped;
}

/* The probes' own time is left out too, or it would draw more probes. */
static struct time time_of(const struct sampled_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i]->function->module->kind == SAMPLE_MODULE_HWPROF)
            return (struct time){0};
    return (struct time){stack->amounts[SAMPLED_CPU].value,
                         stack->state == SAMPLE_WAITING ? stack->amounts[SAMPLED_WAITING].value
                                                        : 0};
}

static void time_add(struct time *to, struct time more)
{
    amount_add(&to->cpu, more.cpu);
    amount_add(&to->waiting, more.waiting);
}

static struct time time_since(struct time now, struct time before)
{
    return (struct time){amount_less(now.cpu, before.cpu),
                         amount_less(now.waiting, before.waiting)};
}

static struct moment moment_of(const struct samples *samples)
{
    struct moment moment = {.samples = samples->whole[SAMPLED_CPU].samples,
                            .ns = samples->duration_ns};
    for (size_t s = 0; s < samples->stack_count; s++)
        time_add(&moment.time, time_of(&samples->stacks[s]));
    return moment;
}

/* Waits count by their part of all the time, so that a busy program's few waits do not. */
static double share_of(struct time part, struct time whole)
{
    return fmax((double)part.cpu / fmax((double)whole.cpu, 1),
                (double)part.waiting / fmax((double)whole.cpu + (double)whole.waiting, 1));
}

static struct known *known_of(struct auto_choice *choice, const struct sampled_function *function)
{
    if (!function->measurable || function->inlined || !*function->symbol ||
        breakdown_is_runtime(function))
        return NULL;
    AUTO_FREE char *key = memory_asprintf("%s %s", function->module->path, function->name);
    struct known *known;
    HASH_FIND_STR(choice->functions, key, known);
    if (!known) {
        known = memory_calloc(1, sizeof *known);
        known->key = memory_strdup(key);
        HASH_ADD_KEYPTR(hh, choice->functions, known->key, strlen(known->key), known);
    }
    return known;
}

static void vote(struct candidate *caller, size_t callee, double weight)
{
    caller->votes += caller->main_callee == callee ? weight : -weight;
    if (caller->votes < 0) {
        caller->main_callee = callee;
        caller->votes = -caller->votes;
    }
}

/* The first pass adds up each function's time, and finds the only callee that can have most of it.
 * The second adds up what that has. Functions that cannot be chosen are seen through. */
static void weigh_callees(struct candidate *candidates, const struct samples *samples,
                          bool is_first_pass)
{
    for (size_t s = 0; s < samples->stack_count; s++) {
        const struct sampled_stack *stack = &samples->stacks[s];
        struct time time = time_of(stack);
        double weight = (double)time.cpu + (double)time.waiting;
        size_t callee = SIZE_MAX;
        for (size_t i = 0; i < stack->depth; i++) {
            size_t f = stack->frames[i]->function->index;
            struct candidate *candidate = &candidates[f];
            if (!candidate->known || stack->frames[i]->inlined_into || f == callee)
                continue;
            if (is_first_pass) {
                vote(candidate, callee, weight);
                if (candidate->last_stack != stack)
                    time_add(&candidate->time, time);
                candidate->last_stack = stack;
            } else {
                candidate->in_all += weight;
                candidate->in_main_callee += candidate->main_callee == callee ? weight : 0;
            }
            callee = f;
        }
    }
}

static bool is_wrapper(const struct candidate *candidate)
{
    return candidate->main_callee != SIZE_MAX &&
           candidate->in_main_callee >= wrapper_share * candidate->in_all;
}

static bool is_mostly_idle(const struct sampled_function *function)
{
    double off_cpu = (double)function->total[SAMPLED_OFF_CPU].value;
    return off_cpu - (double)function->total[SAMPLED_WAITING].value >
           idle_share * (off_cpu + (double)function->total[SAMPLED_CPU].value);
}

static int by_share(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return ORDER(b->share, a->share) ?: ORDER(a->function->index, b->function->index);
}

/* The functions that matter most, by falling share: since the last round, or in the whole run. The
 * caller frees the array. */
static struct candidate *rank(struct auto_choice *choice, const struct samples *samples,
                              bool is_round, size_t *count)
{
    struct time whole = moment_of(samples).time;
    whole = is_round ? time_since(whole, choice->proposed.time) : whole;
    struct candidate *candidates = memory_calloc(samples->function_count, sizeof *candidates);
    for (size_t f = 0; f < samples->function_count; f++) {
        const struct sampled_function *function = samples->functions[f];
        struct known *known = known_of(choice, function);
        if (known && known->state != DROPPED)
            candidates[f] = (struct candidate){function, known, .main_callee = SIZE_MAX};
    }
    weigh_callees(candidates, samples, true);
    weigh_callees(candidates, samples, false);
    *count = 0;
    for (size_t f = 0; f < samples->function_count; f++) {
        struct candidate candidate = candidates[f];
        if (!candidate.known)
            continue;
        struct time before = is_round ? candidate.known->before : (struct time){0};
        candidate.share = share_of(time_since(candidate.time, before), whole);
        candidate.known->before = is_round ? candidate.time : candidate.known->before;
        if (candidate.share >= least_share && !is_wrapper(&candidate) &&
            !is_mostly_idle(candidate.function))
            candidates[(*count)++] = candidate;
    }
    ARRAY_SORT(candidates, *count, by_share);
    return candidates;
}

char *auto_choice_propose(struct auto_choice *choice, const struct samples *samples)
{
    struct moment now = moment_of(samples);
    if (now.samples < choice->proposed.samples + ENOUGH_SAMPLES &&
        now.ns < choice->proposed.ns + LONGEST_ROUND_NS)
        return NULL;
    size_t count;
    AUTO_FREE struct candidate *candidates = rank(choice, samples, true, &count);
    /* A few stray samples of an idle program would make any function look important. */
    struct time recent = time_since(now.time, choice->proposed.time);
    bool has_worked = recent.cpu + recent.waiting >= (now.ns - choice->proposed.ns) / 20;
    choice->proposed = now;
    char *list = NULL;
    for (size_t i = 0; i < MIN(count, MOST_AT_ONCE) && has_worked && choice->tried < MOST_EVER;
         i++) {
        struct known *known = candidates[i].known;
        if (known->state != UNTRIED)
            continue;
        known->state = ON_TRIAL;
        known->selector = sampled_selector(samples, candidates[i].function);
        known->module_path = memory_strdup(candidates[i].function->module->path);
        choice->tried++;
        memory_append(&list, ",", known->selector);
    }
    return list;
}

/* A selector names a module by the path that the samples have. */
static bool is_picked(const struct known *known, const struct selectors *selectors,
                      const struct samples *samples, const struct profile_function *function)
{
    if (profile_function_is_picked(function, selectors))
        return true;
    if (!function->module || !selectors_pick(selectors, function->symbol, known->module_path))
        return false;
    for (size_t m = 0; m < samples->module_count; m++)
        if (!strcmp(samples->modules[m]->path, known->module_path) &&
            sampled_module_is(samples, samples->modules[m], function->module))
            return true;
    return false;
}

/* Returns the time that its probe took since the last review. */
static double count_calls(struct known *known, const struct samples *samples,
                          const struct profile *measured)
{
    struct selectors selectors;
    if (selectors_parse(&selectors, known->selector, text_ignore, NULL) < 0)
        memory_exhausted();
    uint64_t calls = 0, time_ns = 0;
    for (size_t f = 0; f < measured->function_count && selectors.count; f++) {
        const struct profile_function *function = measured->functions[f];
        if (!is_picked(known, &selectors, samples, function))
            continue;
        amount_add(&calls, function->row.calls);
        amount_add(&time_ns, function->row.metrics[PROFILE_TIME].total);
    }
    selectors_free(&selectors);
    known->mean_ns = (double)time_ns / fmax((double)calls, 1);
    known->recent_calls = amount_less(calls, known->calls_before);
    known->calls_before = calls;
    return (double)known->recent_calls * PROBE_NS;
}

static int shortest_first(const void *left, const void *right)
{
    const struct known *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(a->mean_ns, b->mean_ns) ?: strcmp(a->key, b->key);
}

char *auto_choice_review(struct auto_choice *choice, const struct samples *samples,
                         const struct profile *measured)
{
    struct moment now = moment_of(samples);
    AUTO_FREE struct known **called = NULL;
    size_t count = 0;
    double probes_ns = 0, slack = tolerance;
    for (struct known *known = choice->functions; known; known = known->hh.next) {
        if (known->state != ON_TRIAL && known->state != KEPT)
            continue;
        slack = known->state == ON_TRIAL ? 1 : slack;
        known->state = KEPT;
        probes_ns += count_calls(known, samples, measured);
        if (known->recent_calls)
            ARRAY_PUSH(called, count, known);
    }
    double least_ns = (double)amount_less(now.ns, choice->reviewed.ns) / LEAST_CPU_PARTS;
    double cpu_ns = (double)time_since(now.time, choice->reviewed.time).cpu;
    double allowed_ns = fmax(cpu_ns, least_ns) * AUTO_ALLOWANCE_PERCENT / 100;
    choice->reviewed = now;
    allowed_ns = probes_ns <= slack * allowed_ns ? INFINITY : allowed_ns;
    ARRAY_SORT(called, count, shortest_first);
    char *list = NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_too_short = called[i]->calls_before >= ENOUGH_CALLS &&
                            called[i]->mean_ns * slack < SHORTEST_CALL_NS;
        if (probes_ns <= allowed_ns && !is_too_short)
            continue;
        probes_ns -= (double)called[i]->recent_calls * PROBE_NS;
        called[i]->state = DROPPED;
        choice->dropped++;
        memory_append(&list, ",", called[i]->selector);
    }
    return list;
}

/* A function may be put on trial after its last call, or just before the run ends. */
static bool was_weighed(const struct known *known)
{
    return known->calls_before > 0;
}

char *auto_choice_result(struct auto_choice *choice, const struct samples *samples,
                         bool *are_weighed)
{
    size_t count, listed = 0;
    AUTO_FREE struct candidate *candidates = rank(choice, samples, false, &count);
    *are_weighed = false;
    for (size_t i = 0; i < count; i++)
        *are_weighed |= was_weighed(candidates[i].known);
    char *list = NULL;
    for (size_t i = 0; i < count && listed < MOST_AT_ONCE; i++) {
        if (*are_weighed && !was_weighed(candidates[i].known))
            continue;
        AUTO_FREE char *selector = sampled_selector(samples, candidates[i].function);
        memory_append(&list, ",", selector);
        listed++;
    }
    return list;
}
