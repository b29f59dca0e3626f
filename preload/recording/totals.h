/* totals: what ended calls add up to, in their node and cell. Only the thread that owns those may
 * call these. Safe in the probe. */
#pragma once
#include "preload/counters/sources.h"
#include "preload/recording/call.h"
#include "preload/recording/histogram.h"

/* The histograms of the `own` events lie right before their cell, the first one nearest. */
enum { TOTALS_HISTOGRAM_STRIDE = 256 };

/* Whether a quiet call with these values changes no more than sums and buckets. */
static inline bool totals_are_plain(const struct hwp_cell *cell, const uint64_t *value)
{
    FOR_EACH_BIT (e, sources.own)
        if (!histogram_is_plain(arena_at(cell->by_event[e].histogram), value[e]))
            return false;
    return histogram_is_plain(&cell->quiet, value[0]);
}

static inline void totals_add_plain(struct hwp_cell *cell, struct hwp_node *node,
                                    const uint64_t *value)
{
    node->quiet_time += value[0];
    histogram_add_plain(&cell->quiet, value[0]);
    FOR_EACH_BIT (e, sources.own) {
        node->by_event[e].total += value[e];
        histogram_add_plain(arena_at(cell->by_event[e].histogram), value[e]);
    }
}

/* A cell that is in no list yet, or NULL. */
struct hwp_cell *totals_new_cell(hwp_ref function);

void totals_add(struct hwp_cell *cell, const struct call *call);

/* For a call that the budget measured with odds of 1 in `weight`, which is above 1. */
void totals_add_sample(struct hwp_cell *cell, const struct call *call, uint32_t weight);

/* Zeroes all the figures of a thread. */
void totals_clear(struct hwp_thread *record);
