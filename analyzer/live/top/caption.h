/* caption: the two lines above `top`'s table. Each is printable, and the caller frees it. */
#pragma once
#include "analyzer/live/top/columns.h"

/* "redis-server (pid 12): running, last 1.00 s". `whole` is the latest load. */
char *caption_status(const struct profile *whole, const struct scale *scale);

/* The filters, why there is no row, and which events are not counted. May be "".
 * `threads` is NULL for all. */
char *caption_notes(const struct profile *whole, const char *threads, const char *filter,
                    size_t row_count);
