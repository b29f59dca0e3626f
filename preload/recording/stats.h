/* stats: the statistics of one function on one thread, and the totals of its nodes. Only that
 * thread may call these. Safe in the probe.
 *
 * The writer keeps its own pointers to what it has put in the recording, and never follows a
 * reference that it reads there: another process may truncate or overwrite the file. */
#pragma once
#include "preload/recording/call.h"
#include "preload/recording/event_set.h"
#include "preload/recording/histogram.h"
#include "preload/recording/slow_calls.h"

struct function_stats {
    struct histogram on_cpu; /* the times of calls with no context switch */
    const struct event_set *events;
    struct recording *recording;
    struct hwp_function_stats *stored;
    hwp_ref ref, function;
    struct slow_calls slowest;
    struct hwp_estimate *estimate;
    struct histogram *by_event[HWP_MAX_EVENTS]; /* NULL until needed */
    struct histogram of_counters[];             /* those of the events that each call reads */
};

static inline size_t stats_size(const struct event_set *events)
{
    return sizeof(struct function_stats) + events->per_call_count * sizeof(struct histogram);
}

/* Whether an on-CPU call with these values changes no more than sums and buckets. */
static inline bool stats_are_in_fast_range(const struct function_stats *stats,
                                           const uint64_t *value)
{
    FOR_EACH_BIT (e, stats->events->per_call)
        if (!histogram_is_in_fast_range(stats->by_event[e], value[e]))
            return false;
    return histogram_is_in_fast_range(&stats->on_cpu, value[0]);
}

static inline void stats_add_fast(struct function_stats *stats, struct hwp_node *node,
                                  const uint64_t *value)
{
    node->on_cpu_time += value[0];
    histogram_raise_bucket(&stats->on_cpu, value[0]);
    FOR_EACH_BIT (e, stats->events->per_call) {
        node->by_event[e].total += value[e];
        histogram_raise_bucket(stats->by_event[e], value[e]);
    }
}

/* Fills in stats_size() zeroed bytes. Returns false when the recording has no room. */
bool stats_open(struct function_stats *stats, struct recording *recording,
                struct hwp_thread *thread, hwp_ref function);

void stats_add(struct function_stats *stats, const struct call *call);

/* The same but for the node's totals, which have the parts of the call already. */
void stats_add_to_histograms(struct function_stats *stats, const struct call *call);

/* Adds to a node's total. Atomic, since another thread may end one of the node's calls. */
static inline void stats_add_to_node(struct hwp_node *node, unsigned e, uint64_t value)
{
    __atomic_fetch_add(&node->by_event[e].total, value, __ATOMIC_RELAXED);
}

/* After stats_add, for a call that the budget measured with odds of 1 in `weight`, which is
 * above 1. */
void stats_add_sample(struct function_stats *stats, const struct call *call, uint32_t weight);

/* A reader has begun a window; see slow_calls.h. */
void stats_mark(struct function_stats *stats);

/* For a reset. Each of a node's open calls remains as one call. */
void stats_clear(struct function_stats *stats);
void stats_clear_node(struct hwp_node *node, const struct event_set *events);
