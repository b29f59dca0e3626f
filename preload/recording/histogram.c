#include "preload/recording/histogram.h"

#include <string.h>
#include <sys/param.h>

enum { ROW_BYTES = HWP_BUCKETS * sizeof(uint64_t) };

static unsigned row_of(uint64_t value)
{
    return hwp_bucket(value) / HWP_BUCKETS;
}

static void set_row(struct recording *recording, struct histogram *histogram, unsigned row,
                    uint64_t *buckets)
{
    histogram->rows[row] = buckets;
    recording_publish(recording, &histogram->stored->rows[row], buckets);
}

/* The first two rows are one block, so that a value under 64 is its own index into it. */
static bool make_row(struct recording *recording, struct histogram *histogram, unsigned row)
{
    if (histogram->rows[row])
        return true;
    uint64_t *buckets = recording_alloc_lines(recording, row < 2 ? 2 * ROW_BYTES : ROW_BYTES);
    if (buckets && row < 2)
        set_row(recording, histogram, 1, buckets + HWP_BUCKETS);
    set_row(recording, histogram, row < 2 ? 0 : row, buckets);
    return buckets;
}

/* A single outlier does not get the rows between it and the usual values. A second one does. */
static void widen(struct recording *recording, struct histogram *histogram, uint64_t value,
                  bool is_outlier, uint64_t fast_max)
{
    uint64_t low = value, high = value;
    if (histogram->fast_count) {
        low = histogram->fast_low;
        high = low + histogram->fast_count - 1;
    }
    if (value <= fast_max && !(is_outlier && row_of(value) > row_of(high) + 1)) {
        low = MIN(low, value);
        high = MAX(high, value);
    }
    unsigned first = row_of(low), last = row_of(high);
    for (unsigned row = first; row <= last; row++)
        if (!make_row(recording, histogram, row))
            return;
    uint64_t min = __atomic_load_n(&histogram->stored->min, __ATOMIC_RELAXED);
    uint64_t max = __atomic_load_n(&histogram->stored->max, __ATOMIC_RELAXED);
    low = MAX(hwp_bucket_low(first * HWP_BUCKETS), min);
    high = MIN(hwp_bucket_low((last + 1) * HWP_BUCKETS) - 1, max);
    high = MIN(high, MIN(fast_max, INT32_MAX));
    histogram->fast_count = 0;
    if (low <= high) {
        histogram->fast_low = (uint32_t)low;
        histogram->fast_count = (uint32_t)(high - low + 1);
    }
}

bool histogram_add(struct recording *recording, struct histogram *histogram, uint64_t value,
                   uint64_t fast_max)
{
    if (!histogram_is_in_fast_range(histogram, value)) {
        if (!make_row(recording, histogram, row_of(value)))
            return false;
        struct hwp_histogram *stored = histogram->stored;
        bool is_outlier = value > stored->max;
        if (!histogram->has_values || value < stored->min)
            stored->min = value;
        stored->max = MAX(stored->max, value);
        histogram->has_values = true;
        widen(recording, histogram, value, is_outlier, fast_max);
    }
    histogram_raise_bucket(histogram, value);
    return true;
}

bool histogram_repeat(const struct histogram *histogram, uint64_t value, uint64_t times)
{
    uint64_t *row = histogram->rows[row_of(value)];
    if (row)
        row[hwp_bucket(value) % HWP_BUCKETS] += times;
    return row;
}

void histogram_clear(struct histogram *histogram)
{
    for (unsigned row = 0; row < HWP_ROWS; row++)
        if (histogram->rows[row])
            memset(histogram->rows[row], 0, ROW_BYTES);
    histogram->stored->min = histogram->stored->max = 0;
    histogram->fast_low = histogram->fast_count = 0;
    histogram->has_values = false;
}
