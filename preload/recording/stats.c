#include "preload/recording/stats.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"

#include <string.h>
#include <sys/param.h>

typedef unsigned __int128 wide;

static size_t estimate_size(const struct event_set *events)
{
    const struct hwp_estimate *estimate = NULL;
    return sizeof *estimate + events->count * sizeof estimate->by_event[0];
}

/* With no `histogram`, it allocates one. */
static bool open_histogram(struct function_stats *stats, unsigned e, struct histogram *histogram)
{
    struct hwp_histogram *stored = recording_alloc(stats->recording, sizeof *stored);
    if (stored && !histogram)
        histogram = memory_keep(sizeof *histogram);
    if (!stored || !histogram)
        return false;
    histogram->stored = stored;
    recording_publish(stats->recording, &stats->stored->by_event[e].histogram, stored);
    stats->by_event[e] = histogram;
    return true;
}

bool stats_open(struct function_stats *stats, struct recording *recording,
                struct hwp_thread *thread, hwp_ref function)
{
    stats->recording = recording;
    stats->events = &recording->events;
    struct hwp_function_stats *stored = recording_alloc_lines(
        recording, sizeof *stored + stats->events->count * sizeof stored->by_event[0]);
    stats->on_cpu.stored = stored ? recording_alloc(recording, sizeof(struct hwp_histogram)) : NULL;
    if (!stats->on_cpu.stored)
        return false;
    stored->function = stats->function = function;
    stored->on_cpu = recording_ref(recording, stats->on_cpu.stored);
    stats->stored = stored;
    stats->ref = recording_ref(recording, stored);
    struct histogram *next = stats->of_counters;
    FOR_EACH_BIT (e, stats->events->per_call)
        if (!open_histogram(stats, e, next++))
            return false;
    LIST_PUSH(&thread->stats, stored, stats->ref);
    return true;
}

static void add_event(struct function_stats *stats, const struct call *call, unsigned e)
{
    uint64_t fast_max = stats->events->per_call >> e & 1 ? UINT64_MAX : 0;
    bool is_in_histogram =
        !(call->missing >> e & 1) && (stats->by_event[e] || open_histogram(stats, e, NULL)) &&
        histogram_add(stats->recording, stats->by_event[e], call->value[e], fast_max);
    if (!is_in_histogram)
        __atomic_fetch_add(&stats->stored->by_event[e].partial, 1, __ATOMIC_RELAXED);
}

/* Returns whether it was stored as an on-CPU call. */
static bool add_to_histograms(struct function_stats *stats, const struct call *call)
{
    if (slow_calls_take(&stats->slowest, call))
        slow_calls_add(&stats->slowest, stats->recording, &stats->stored->kept_calls, call);
    bool on_cpu = call->on_cpu && histogram_add(stats->recording, &stats->on_cpu, call->value[0],
                                                stats->slowest.threshold);
    if (!stats->slowest.threshold)
        stats->on_cpu.fast_count = 0;
    FOR_EACH_BIT (e, on_cpu ? stats->events->per_call : stats->events->available)
        add_event(stats, call, e);
    return on_cpu;
}

void stats_add_to_histograms(struct function_stats *stats, const struct call *call)
{
    add_to_histograms(stats, call);
}

void stats_add(struct function_stats *stats, const struct call *call)
{
    bool on_cpu = add_to_histograms(stats, call);
    if (on_cpu)
        call->node->on_cpu_time += call->value[0];
    FOR_EACH_BIT (e, on_cpu ? stats->events->per_call : stats->events->available)
        stats_add_to_node(call->node, e, call->value[e]);
}

static void add_wide(uint64_t sum[2], wide a, wide b)
{
    wide most = ~(wide)0, before = (wide)sum[1] << 64 | sum[0];
    wide product = a >> 64 || b >> 64 ? most : a * b;
    wide after = product > most - before ? most : before + product;
    sum[0] = (uint64_t)after;
    sum[1] = (uint64_t)(after >> 64);
}

void stats_add_sample(struct function_stats *stats, const struct call *call, uint32_t weight)
{
    if (!stats->estimate) {
        stats->estimate = recording_alloc(stats->recording, estimate_size(stats->events));
        recording_publish(stats->recording, &stats->stored->estimate, stats->estimate);
    }
    struct hwp_estimate *estimate = stats->estimate;
    if (!estimate || call->missing & 1)
        return;
    FOR_EACH_BIT (e, stats->events->available) {
        wide value = call->value[e];
        add_wide(estimate->by_event[e].sum, weight - 1, value);
        add_wide(estimate->by_event[e].square, weight * value, (weight - 1) * value);
    }
    bool on_cpu = call->on_cpu && histogram_repeat(&stats->on_cpu, call->value[0], weight - 1);
    FOR_EACH_BIT (e, (on_cpu ? stats->events->per_call : stats->events->available) & ~call->missing)
        if (stats->by_event[e])
            histogram_repeat(stats->by_event[e], call->value[e], weight - 1);
    estimate->weight += weight - 1;
    estimate->samples++;
}

void stats_mark(struct function_stats *stats)
{
    slow_calls_mark(&stats->slowest);
    stats->on_cpu.fast_count = 0;
}

void stats_clear(struct function_stats *stats)
{
    stats->stored->unmeasured = 0;
    slow_calls_clear(&stats->slowest);
    if (stats->estimate)
        memset(stats->estimate, 0, estimate_size(stats->events));
    histogram_clear(&stats->on_cpu);
    for (unsigned e = 0; e < stats->events->count; e++) {
        stats->stored->by_event[e].partial = 0;
        if (stats->by_event[e])
            histogram_clear(stats->by_event[e]);
    }
}

void stats_clear_node(struct hwp_node *node, const struct event_set *events)
{
    if (node->flags & HWP_NODE_GO) {
        uint64_t moved = __atomic_load_n(&node->moved, __ATOMIC_RELAXED);
        node->calls = moved + (uint32_t)(node->inner_open - moved);
        for (unsigned e = 0; e < events->count; e++)
            node->by_event[e].start = 0;
    } else {
        bool has_open_call = node->start_time && node->start_time != HWP_START_PAUSED;
        node->calls = has_open_call + (uint64_t)node->inner_open;
        node->resumed = 0;
    }
    node->on_cpu_time = node->unwound = 0;
    node->flags &= ~(uint32_t)HWP_NODE_ENDED_LATE;
    for (unsigned e = 0; e < events->count; e++)
        node->by_event[e].total = 0;
}
