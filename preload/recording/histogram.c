#include "preload/recording/histogram.h"

#include <string.h>
#include <sys/param.h>

enum { ROW_BYTES = HWP_BUCKETS * sizeof(uint64_t) };

static unsigned row_of(uint64_t value)
{
    return hwp_bucket(value) / HWP_BUCKETS;
}

/* The first two rows come as one piece, so that small values can index it by themselves. */
static bool make_row(struct hwp_histogram *histogram, unsigned row)
{
    if (histogram->rows[row])
        return true;
    char *buckets = arena_alloc_lines(row < 2 ? 2 * ROW_BYTES : ROW_BYTES);
    if (buckets && row < 2)
        arena_publish(&histogram->rows[1], buckets + ROW_BYTES);
    arena_publish(&histogram->rows[row < 2 ? 0 : row], buckets);
    return buckets;
}

/* One outlier does not get the rows between it and the usual values. A second one does. */
static void widen(struct hwp_histogram *histogram, uint64_t value, bool is_outlier,
                  uint64_t plain_max)
{
    uint64_t low = value, high = value;
    if (histogram->plain_count) {
        low = histogram->plain_low;
        high = low + histogram->plain_count - 1;
    }
    if (value <= plain_max && !(is_outlier && row_of(value) > row_of(high) + 1)) {
        low = MIN(low, value);
        high = MAX(high, value);
    }
    unsigned first = row_of(low), last = row_of(high);
    for (unsigned row = first; row <= last; row++)
        if (!make_row(histogram, row))
            return;
    low = MAX(hwp_bucket_low(first * HWP_BUCKETS), histogram->min);
    high = MIN(hwp_bucket_low((last + 1) * HWP_BUCKETS) - 1, histogram->max);
    high = MIN(high, MIN(plain_max, INT32_MAX));
    histogram->plain_count = 0;
    if (low <= high) {
        histogram->plain_low = (uint32_t)low;
        histogram->plain_count = (uint32_t)(high - low + 1);
    }
}

bool histogram_add(struct hwp_histogram *histogram, uint64_t value, uint64_t plain_max)
{
    if (!histogram_is_plain(histogram, value)) {
        if (!make_row(histogram, row_of(value)))
            return false;
        bool is_outlier = value > histogram->max;
        if (!histogram->writer || value < histogram->min)
            histogram->min = value;
        histogram->max = MAX(histogram->max, value);
        histogram->writer = true; /* it is not empty */
        widen(histogram, value, is_outlier, plain_max);
    }
    histogram_add_plain(histogram, value);
    return true;
}

void histogram_clear(struct hwp_histogram *histogram)
{
    for (unsigned row = 0; row < HWP_ROWS; row++)
        if (histogram->rows[row])
            memset(arena_at(histogram->rows[row]), 0, ROW_BYTES);
    histogram->min = histogram->max = histogram->writer = 0;
    histogram->plain_low = histogram->plain_count = histogram->latest = 0;
}
