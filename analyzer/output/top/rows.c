#include "analyzer/output/top/rows.h"

#include "analyzer/output/top/sampled.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>

/* By function index. A filter is incomplete while it is typed, so its syntax errors are not
 * reported. */
static bool *select_functions(const struct profile *profile, const char *filter)
{
    bool *selected = memory_calloc(profile->function_count, sizeof *selected);
    for (size_t i = 0; i < profile->function_count; i++)
        selected[i] = strcasestr(profile->functions[i]->name, filter);
    const struct profile_function **functions;
    size_t count;
    struct error no_match;
    if (*filter && profile_select(profile, filter, &functions, &count, &no_match) == 0) {
        for (size_t i = 0; i < count; i++)
            selected[functions[i]->index] = true;
        free(functions);
    }
    return selected;
}

struct rows rows_collect(const struct profile *profile, const char *filter, bool threads)
{
    struct rows rows = {0};
    AUTO_FREE bool *selected = select_functions(profile, filter);
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct profile_function *function = profile->functions[i];
        if (selected[i] && !(threads && function->thread_row_count))
            ARRAY_PUSH(rows.items, rows.count,
                       (struct row){.name = function->name,
                                    .function = function,
                                    .metrics = &function->row});
        for (size_t c = 0; threads && c < function->thread_row_count; c++) {
            const struct profile_thread_row *thread_row = &function->thread_rows[c];
            if (selected[i] || strcasestr(thread_row->thread->name, filter))
                ARRAY_PUSH(rows.items, rows.count,
                           (struct row){.name = function->name,
                                        .thread_name = thread_row->thread->name,
                                        .tid = thread_row->thread->tid,
                                        .function = function,
                                        .metrics = &thread_row->row});
        }
    }
    return rows;
}

struct number row_text(const struct row *row, const struct column *column,
                       const struct scale *scale)
{
    return scale->is_sampled ? sampled_text(column, scale, row)
                             : column_text(column, scale, row->function, row->metrics);
}

static int compare_names(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return strcmp(a->name, b->name) ?: ORDER(a->tid, b->tid);
}

static int compare_names_reversed(const void *a, const void *b)
{
    return compare_names(b, a);
}

static int compare_keys(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = ORDER(b->key, a->key) ?: ORDER(b->total, a->total);
    return order ? order : compare_names(a, b);
}

void rows_sort(struct rows *rows, const struct column *column, const struct scale *scale,
               bool reverse)
{
    if (!column) {
        ARRAY_SORT(rows->items, rows->count, reverse ? compare_names_reversed : compare_names);
        return;
    }
    for (size_t i = 0; i < rows->count; i++) {
        struct row *row = &rows->items[i];
        double value = scale->is_sampled ? sampled_value(column, scale, row)
                                         : column_value(column, scale, row->function, row->metrics);
        row->key = isnan(value) ? -INFINITY : value * (reverse ? -1 : 1);
    }
    ARRAY_SORT(rows->items, rows->count, compare_keys);
}
