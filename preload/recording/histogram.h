/* histogram: the writer's side of a hwp_histogram. Only one thread may use it. Safe in the probe.
 *
 * The fast range holds the values that are no new minimum or maximum and whose rows exist. Adding
 * one of those only raises a bucket, which is all that the fast path can do. */
#pragma once
#include "preload/recording/recording.h"

struct histogram {
    uint32_t fast_low, fast_count;
    uint64_t *rows[HWP_ROWS]; /* in the recording; the first two are one block */
    struct hwp_histogram *stored;
    bool has_values;
};

static inline bool histogram_is_in_fast_range(const struct histogram *histogram, uint64_t value)
{
    return value - histogram->fast_low < histogram->fast_count;
}

/* The value's row must exist. */
static inline void histogram_raise_bucket(const struct histogram *histogram, uint64_t value)
{
    unsigned bucket = hwp_bucket(value);
    histogram->rows[bucket / HWP_BUCKETS][bucket % HWP_BUCKETS]++;
}

/* Adds any value, and widens the fast range to no value above `fast_max`. Returns false when the
 * recording has no room for it. */
bool histogram_add(struct recording *recording, struct histogram *histogram, uint64_t value,
                   uint64_t fast_max);

/* Counts a value that histogram_add was given that many times more. Returns false if it found no
 * room then. */
bool histogram_repeat(const struct histogram *histogram, uint64_t value, uint64_t times);

void histogram_clear(struct histogram *histogram);
