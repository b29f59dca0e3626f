/* sampled: the columns, rows and captions of `top` where it shows stack samples. */
#pragma once
#include "analyzer/output/top/rows.h"

/* As columns_list. */
size_t sampled_columns(struct column columns[COLUMNS_MOST]);

/* The caller frees it. */
char *sampled_title(const struct column *column, const struct scale *scale);

/* As rows_collect. It leaves out the functions that only idle threads are in. */
struct rows sampled_rows(const struct samples *samples, const char *filter, bool threads);

double sampled_value(const struct column *column, const struct scale *scale, const struct row *row);
struct number sampled_text(const struct column *column, const struct scale *scale,
                           const struct row *row);

/* As in caption.h. `runs` is whether the processes are being sampled now. */
char *sampled_status(const struct scale *scale, bool runs);
char *sampled_notes(const struct scale *scale, const char *threads, const char *filter,
                    const struct rows *rows);
