/* rows: the functions, or functions on threads, that pass `top`'s filter, in its order. */
#pragma once
#include "analyzer/output/top/columns.h"
#include "analyzer/profile/samples.h"

struct row {
    const char *name;
    const char *mark;        /* follows the name; may be NULL */
    const char *thread_name; /* NULL for all threads */
    uint32_t tid;
    double key;

    /* Of a measured function. */
    const struct profile_function *function;
    const struct profile_row *metrics;

    /* Of a sampled one. */
    struct sampled_amount self;
    uint64_t total, off_cpu_ns;
};

struct rows {
    struct row *items; /* the caller frees it */
    size_t count;
};

/* `filter` is part of a name in any letter case, or selectors; "" passes all. */
struct rows rows_collect(const struct profile *profile, const char *filter, bool threads);

struct number row_text(const struct row *row, const struct column *column,
                       const struct scale *scale);

/* Largest first, and what was not counted last. With no column, by name. */
void rows_sort(struct rows *rows, const struct column *column, const struct scale *scale,
               bool reverse);
