#include "analyzer/stats/explain/tail.h"

#include "analyzer/profile/records.h"
#include "analyzer/stats/explain/tail_parts.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <gsl/gsl_rng.h>
#include <sys/param.h>

enum { RESERVOIR = 8192, MOST_WIDE_CALLS = 4096, STEPPED_PROBE_NS = 200000 };

/* One path on one thread. Its calls' costs are kept here until their caller's record, which comes
 * later in the ring. */
struct waiting {
    UT_hash_handle hh;
    uint64_t key;
    struct callee_cost cost;
    uint64_t first_start_ns;
    struct waiting *callees, *next;
};

/* The callees in the earlier polls of one call of an async function. Those polls may have run on
 * any thread, so their records may come after the call's own. */
struct earlier_polls {
    UT_hash_handle hh;
    struct instance_key {
        uint64_t process, function, start_ns;
    } key;
    struct callee_cost *callees;
    uint32_t callee_count;
};

struct collector {
    const struct profile *profile;
    struct tail_events events;
    int ranking;         /* the event that stands in for time, or -1 */
    struct tail **tails; /* by function index; NULL for the others */
    uint64_t *floors;    /* by function index: no call of lower rank is among the slowest */
    struct waiting *waiting;
    struct earlier_polls *polls;
    struct arena arena;
    gsl_rng *random;
};

int tail_event_from(const struct profile *profile, enum hwp_source source)
{
    for (size_t i = 0; i < profile->event_count; i++)
        if (profile->events[i].available && profile->events[i].source == source)
            return (int)i;
    return -1;
}

bool tail_is_stepped(const struct profile *profile)
{
    return profile->events[PROFILE_TIME].probe_inner >= STEPPED_PROBE_NS &&
           tail_event_from(profile, HWP_SOURCE_PERF) >= 0;
}

static int ranking_event(const struct profile *profile)
{
    if (!tail_is_stepped(profile))
        return -1;
    int event = profile_find_event(profile, "cycles");
    if (event < 0)
        event = profile_find_event(profile, "instructions");
    return event >= 0 ? event : tail_event_from(profile, HWP_SOURCE_PERF);
}

static bool has(const struct profile_call *call, int event)
{
    return event >= 0 && call->counted >> event & 1;
}

struct tail_events tail_events_of(const struct profile *profile)
{
    return (struct tail_events){tail_event_from(profile, HWP_SOURCE_CPU),
                                tail_event_from(profile, HWP_SOURCE_SWITCHES),
                                profile_find_event(profile, "run-queue-ns")};
}

/* Time off the CPU without any switch is what a hypervisor stole. */
uint64_t tail_lost_ns(const struct tail_events *events, const struct profile_call *call)
{
    uint64_t time_ns = call->values[PROFILE_TIME];
    bool stayed = has(call, events->switches) && call->values[events->switches] == 0;
    if (has(call, events->cpu) && (call->preempted || stayed))
        return time_ns - MIN(time_ns, call->values[events->cpu] + call->wait_ns);
    return has(call, events->run_queue) ? MIN(time_ns, call->values[events->run_queue]) : 0;
}

/* Without those events, nothing says how long a preempted call would have taken. */
static bool is_usable(const struct collector *collector, const struct profile_call *call)
{
    return has(call, PROFILE_TIME) && (!call->preempted || has(call, collector->events.cpu) ||
                                       has(call, collector->events.run_queue));
}

/* ---- Callees ---- */

static struct waiting *waiting_at(struct collector *collector, const struct profile_thread *thread,
                                  const struct profile_node *node)
{
    uint64_t key = (uint64_t)thread->index << 32 | node->index;
    unsigned hash = (unsigned)(key * 0x9e3779b97f4a7c15 >> 32);
    struct waiting *waiting;
    HASH_FIND_BYHASHVALUE(hh, collector->waiting, &key, sizeof key, hash, waiting);
    if (!waiting) {
        waiting = arena_alloc(&collector->arena, 1, sizeof *waiting);
        waiting->key = key;
        waiting->cost.function = node->function;
        HASH_ADD_BYHASHVALUE(hh, collector->waiting, key, sizeof key, hash, waiting);
    }
    return waiting;
}

static void note_callee(struct collector *collector, const struct profile_call *call,
                        uint64_t own_ns)
{
    struct waiting *callee = waiting_at(collector, call->thread, call->node);
    if (!callee->cost.calls++) {
        struct waiting *caller = waiting_at(collector, call->thread, call->node->parent);
        callee->first_start_ns = call->start_ns;
        callee->next = caller->callees;
        caller->callees = callee;
    }
    callee->cost.time_ns += own_ns;
}

void tail_add_cost(struct callee_cost **costs, uint32_t *count, struct callee_cost more)
{
    for (uint32_t i = 0; i < *count; i++)
        if ((*costs)[i].function == more.function) {
            (*costs)[i].calls += more.calls;
            (*costs)[i].time_ns += more.time_ns;
            return;
        }
    ARRAY_PUSH(*costs, *count, more);
}

static void forget_callees(struct waiting *own)
{
    for (; own && own->callees; own->callees = own->callees->next)
        own->callees->cost.calls = own->callees->cost.time_ns = 0;
}

static struct earlier_polls *find_polls(const struct collector *collector, struct instance_key key)
{
    struct earlier_polls *polls;
    HASH_FIND(hh, collector->polls, &key, sizeof key, polls);
    return polls;
}

static void take_poll(struct collector *collector, const struct profile_call *poll)
{
    size_t function = poll->node->function->index;
    struct waiting *own =
        collector->tails[function] ? waiting_at(collector, poll->thread, poll->node) : NULL;
    if (!own || !own->callees)
        return;
    struct instance_key key = {poll->thread->process->index, function, poll->start_ns};
    struct earlier_polls *polls = find_polls(collector, key);
    if (!polls) {
        polls = arena_alloc(&collector->arena, 1, sizeof *polls);
        polls->key = key;
        HASH_ADD(hh, collector->polls, key, sizeof key, polls);
    }
    for (const struct waiting *callee = own->callees; callee; callee = callee->next)
        tail_add_cost(&polls->callees, &polls->callee_count, callee->cost);
    forget_callees(own);
}

static void add_earlier_polls(const struct collector *collector, const struct group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        struct tail_call *call = group->calls[i];
        const struct earlier_polls *polls = find_polls(
            collector, (struct instance_key){call->thread->process->index,
                                             call->node->function->index, call->start_ns});
        for (uint32_t c = 0; polls && c < polls->callee_count; c++)
            tail_add_cost(&call->callees, &call->callee_count, polls->callees[c]);
    }
}

/* ---- Samples ---- */

static struct tail_call *tail_call_new(const struct profile *profile)
{
    return memory_calloc(1, sizeof(struct tail_call) + profile->event_count * sizeof(uint64_t));
}

static uint64_t rank_of(const struct collector *collector, const struct profile_call *call,
                        uint64_t own_ns)
{
    return collector->ranking < 0 ? own_ns : call->values[collector->ranking];
}

static struct tail_call *tail_call_of(const struct collector *collector,
                                      const struct profile_call *call, uint64_t own_ns,
                                      const struct waiting *callees)
{
    const struct profile *profile = collector->profile;
    struct tail_call *tail_call = tail_call_new(profile);
    tail_call->rank = rank_of(collector, call, own_ns);
    tail_call->node = call->node;
    tail_call->thread = call->thread;
    tail_call->counted = call->counted;
    tail_call->start_ns = call->start_ns;
    tail_call->end_ns = call->end_ns;
    tail_call->wait_ns = call->wait_ns;
    tail_call->goroutine = call->goroutine;
    tail_call->preempted = call->preempted;
    memcpy(tail_call->values, call->values, profile->event_count * sizeof(uint64_t));
    tail_call->values[PROFILE_TIME] = own_ns;
    /* Older callees belong to a call whose record was lost. */
    for (; callees; callees = callees->next)
        if (callees->first_start_ns >= call->start_ns)
            ARRAY_PUSH(tail_call->callees, tail_call->callee_count, callees->cost);
    return tail_call;
}

static void tail_call_free(struct tail_call *tail_call)
{
    free(tail_call->callees);
    free(tail_call);
}

static int by_falling_rank(const void *left, const void *right)
{
    const struct tail_call *a = *(struct tail_call *const *)left,
                           *b = *(struct tail_call *const *)right;
    return ORDER(b->rank, a->rank);
}

/* Keeps `count` calls, after the `skip` slowest. */
static void group_keep(struct group *group, size_t skip, size_t count)
{
    ARRAY_SORT(group->calls, group->count, by_falling_rank);
    size_t kept = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (i >= skip && kept < count)
            group->calls[kept++] = group->calls[i];
        else
            tail_call_free(group->calls[i]);
    }
    group->count = kept;
}

static size_t most_slow_calls(const struct tail *tail, uint64_t calls)
{
    if (tail->is_wide)
        return (size_t)MIN(calls / 10, MOST_WIDE_CALLS);
    return (size_t)(calls / 100 + (calls % 100 != 0));
}

static uint64_t ended_calls(const struct tail *tail)
{
    return metric_measured_calls(&tail->function->row.metrics[PROFILE_TIME]);
}

static void offer(struct collector *collector, struct tail *tail, const struct profile_call *call,
                  uint64_t own_ns, const struct waiting *callees)
{
    const struct profile *profile = collector->profile;
    uint64_t *least = &collector->floors[tail->function->index];
    if (rank_of(collector, call, own_ns) >= *least) {
        ARRAY_PUSH(tail->slow.calls, tail->slow.count,
                   tail_call_of(collector, call, own_ns, callees));
        size_t most = most_slow_calls(tail, MIN(ended_calls(tail), profile->ring_records)) + 1;
        if (tail->slow.count == 2 * most) {
            group_keep(&tail->slow, 0, most);
            *least = tail->slow.calls[most - 1]->rank + 1;
        }
    }
    if (tail->calls++ < RESERVOIR) {
        ARRAY_PUSH(tail->typical.calls, tail->typical.count,
                   tail_call_of(collector, call, own_ns, callees));
        return;
    }
    size_t place = (size_t)(gsl_rng_uniform(collector->random) * (double)tail->calls);
    if (place < RESERVOIR) {
        tail_call_free(tail->typical.calls[place]);
        tail->typical.calls[place] = tail_call_of(collector, call, own_ns, callees);
    }
}

static void note_preemption(struct tail *tail, const struct profile_call *call, uint64_t lost_ns)
{
    /* The clock and the kernel's CPU time differ a little in any call. */
    if (call->preempted || lost_ns > call->values[PROFILE_TIME] / 2) {
        tail->preempted_calls++;
        tail->preempted_ns += lost_ns;
    }
}

static void take_call(struct collector *collector, const struct profile_call *call)
{
    const struct profile_node *node = call->node;
    uint64_t lost_ns = tail_lost_ns(&collector->events, call);
    uint64_t own_ns = call->values[PROFILE_TIME] - lost_ns;
    if (node->parent && !node->function->is_go && collector->tails[node->parent->function->index])
        note_callee(collector, call, own_ns);
    struct tail *tail = collector->tails[node->function->index];
    if (!tail)
        return;
    struct waiting *own = node->first_child ? waiting_at(collector, call->thread, node) : NULL;
    if (call->start_ns >= tail->from_ns)
        note_preemption(tail, call, lost_ns);
    if (call->start_ns >= tail->from_ns && is_usable(collector, call))
        offer(collector, tail, call, own_ns, own ? own->callees : NULL);
    forget_callees(own);
}

/* Only a record has an async call's waits. Elsewhere they stand for all its time off the CPU. */
static uint64_t assumed_wait_ns(const struct collector *collector, const struct tail *tail,
                                const uint64_t *values)
{
    uint64_t cpu_ns = collector->events.cpu < 0 ? UINT64_MAX : values[collector->events.cpu];
    return tail->function->is_async ? values[PROFILE_TIME] - MIN(values[PROFILE_TIME], cpu_ns) : 0;
}

static void fill_from_totals(const struct collector *collector, struct tail *tail)
{
    const struct profile *profile = collector->profile;
    const struct profile_function *function = tail->function;
    group_keep(&tail->slow, 0, 0);
    group_keep(&tail->typical, 0, 0);
    tail->calls = ended_calls(tail);
    tail->from_totals = true;
    tail->preempted_calls = tail->preempted_ns = 0;
    for (size_t i = 0; i < function->slowest_count; i++) {
        struct profile_call slow = function->slowest[i], *call = &slow;
        slow.wait_ns = assumed_wait_ns(collector, tail, slow.values);
        uint64_t lost_ns = tail_lost_ns(&collector->events, call);
        note_preemption(tail, call, lost_ns);
        if (is_usable(collector, call))
            ARRAY_PUSH(tail->slow.calls, tail->slow.count,
                       tail_call_of(collector, call, call->values[PROFILE_TIME] - lost_ns, NULL));
    }
    struct tail_call *medians = tail_call_new(profile);
    for (size_t i = 0; i < profile->event_count; i++) {
        const struct profile_metric *metric = &function->row.metrics[i];
        medians->counted |= (uint32_t)(metric->counted && metric->ended.calls) << i;
        medians->values[i] = distribution_percentile(&metric->ended, 50);
    }
    medians->wait_ns = assumed_wait_ns(collector, tail, medians->values);
    ARRAY_PUSH(tail->typical.calls, tail->typical.count, medians);
}

/* The many calls that interrupts have made a little slower would only water down the means. */
static void keep_clearly_slow(struct tail *tail)
{
    uint64_t median = tail->typical.calls[tail->typical.count / 2]->rank;
    size_t count = 0;
    double excess = 0;
    for (; count < tail->slow.count && tail->slow.calls[count]->rank > median + median / 2; count++)
        excess += (double)(tail->slow.calls[count]->rank - median);
    for (double spare = 0.02 * excess; count > TAIL_LEAST_CALLS; count--)
        if ((spare -= (double)(tail->slow.calls[count - 1]->rank - median)) < 0)
            break;
    group_keep(&tail->slow, 0, count);
}

static void finish(const struct collector *collector, struct tail *tail)
{
    if (tail->calls < TAIL_LEAST_CALLS && !tail->is_wide)
        fill_from_totals(collector, tail);
    bool enough = tail->calls >= TAIL_LEAST_CALLS && tail->slow.count;
    size_t quarter = tail->typical.count / 4;
    group_keep(&tail->slow, 0, enough ? most_slow_calls(tail, tail->calls) : 0);
    group_keep(&tail->typical, quarter, enough ? tail->typical.count - 2 * quarter : 0);
    if (enough && tail->is_wide)
        keep_clearly_slow(tail);
    if (collector->polls && !tail->from_totals) {
        add_earlier_polls(collector, &tail->slow);
        add_earlier_polls(collector, &tail->typical);
    }
}

int tails_collect(const struct profile *profile, struct tail *tails, size_t count,
                  struct error *err)
{
    struct collector collector = {
        .profile = profile,
        .events = tail_events_of(profile),
        .ranking = ranking_event(profile),
        .tails = memory_calloc(profile->function_count, sizeof(struct tail *)),
        .floors = memory_calloc(profile->function_count, sizeof(uint64_t)),
        .random = gsl_rng_alloc(gsl_rng_taus2), /* fixed, so that the answer is reproducible */
    };
    for (size_t i = 0; i < count; i++)
        collector.tails[tails[i].function->index] = &tails[i];

    struct records *records = records_open(profile, 0, UINT64_MAX);
    records_include_polls(records);
    struct profile_call call;
    int status;
    while ((status = records_next(records, &call, err)) > 0)
        (call.is_poll ? take_poll : take_call)(&collector, &call);
    records_close(records);
    for (size_t i = 0; i < count; i++)
        finish(&collector, &tails[i]);
    if (!status)
        status = tail_parts_find(profile, tails, count, err);

    for (const struct earlier_polls *polls = collector.polls; polls; polls = polls->hh.next)
        free(polls->callees);
    HASH_CLEAR(hh, collector.polls);
    HASH_CLEAR(hh, collector.waiting);
    arena_free(&collector.arena);
    gsl_rng_free(collector.random);
    free(collector.tails);
    free(collector.floors);
    return status;
}

const struct profile_call *tail_find_kept(const struct tail *tail, const struct tail_call *call)
{
    /* The ring keeps times less exactly. */
    enum { TOLERANCE_NS = 1000 };
    const struct profile_function *function = tail->function;
    for (const struct profile_call *kept = function->slowest;
         kept < END_OF(function->slowest, function->kept_count); kept++)
        if (kept->node == call->node && kept->thread == call->thread &&
            MAX(kept->end_ns, call->end_ns) - MIN(kept->end_ns, call->end_ns) < TOLERANCE_NS)
            return kept;
    return NULL;
}

void tail_free(struct tail *tail)
{
    group_keep(&tail->slow, 0, 0);
    group_keep(&tail->typical, 0, 0);
    free(tail->slow.calls);
    free(tail->typical.calls);
    arena_free(&tail->arena);
}
