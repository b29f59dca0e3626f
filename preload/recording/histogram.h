/* histogram: a hwp_histogram, as its one writer sees it. Safe in the probe.
 *
 * Its plain range holds the values that are no new minimum or maximum and whose rows exist, so that
 * adding one only raises a bucket. */
#pragma once
#include "preload/recording/arena.h"

static inline bool histogram_is_plain(const struct hwp_histogram *histogram, uint64_t value)
{
    return value - histogram->plain_low < histogram->plain_count;
}

static inline void histogram_add_plain(const struct hwp_histogram *histogram, uint64_t value)
{
    unsigned bucket = hwp_bucket(value);
    uint64_t *row = arena_at(histogram->rows[bucket / HWP_BUCKETS]);
    row[bucket % HWP_BUCKETS]++;
}

/* Adds any value, and widens the plain range to no value above `plain_max`. Returns false when
 * there was no room for it. */
bool histogram_add(struct hwp_histogram *histogram, uint64_t value, uint64_t plain_max);

void histogram_clear(struct hwp_histogram *histogram);
