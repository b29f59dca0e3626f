/* report: writes a profile in one of the formats of `hwprof report`.
 *
 * All five formats must show the same functions, in the same order, with the same bounds. So view.c
 * first checks the request against the profile, and selects and sorts the functions and events;
 * order.c has the sort keys. Then one of stat.c, table.c, tree.c, json.c and csv.c writes that
 * view. They take their statistics and ratios from metrics.c, and the table and the tree are fitted
 * to the terminal by grid.c. remarks.c adds the sentences on what the values lack. The files named
 * sample_*.c do the same for stack samples; see sample_view.h.
 *
 * Nothing is written before the request is known to be valid. A value that was not counted is never
 * written as 0, a bound always has its mark, and text from the profiled program is always escaped
 * for the format. */
#pragma once
#include "analyzer/profile/profile.h"

#include <stdio.h>

enum report_format {
    REPORT_STAT,
    REPORT_TABLE,
    REPORT_TREE,
    REPORT_JSON,
    REPORT_CSV,
    REPORT_AUTOMATIC, /* stat for up to ten blocks, else table */
};

/* The texts are as the user typed them, and NULL for the default. */
struct report_request {
    enum report_format format;
    const char *functions; /* selectors */
    const char *events;    /* separated by commas */
    const char *sort;
    size_t limit;                    /* of functions; 0 is none */
    size_t depth;                    /* of a tree; 0 is none */
    double least_share;              /* of a tree's paths, from 0 to 1 */
    bool has_limit, has_least_share; /* the user gave it */
    bool samples;                    /* show them, also where there are measured calls */
    bool per_thread, histogram;
};

static inline bool report_is_for_people(enum report_format format)
{
    return format != REPORT_JSON && format != REPORT_CSV;
}

/* Loads no more than that format shows. */
static inline struct profile_options report_load_options(enum report_format format)
{
    if (report_is_for_people(format))
        return (struct profile_options){.parts = RECORDING_STACKS};
    return (struct profile_options){.parts = format == REPORT_JSON ? RECORDING_RING_COUNTS : 0};
}

/* Fails, before it writes anything, when the request names what the profile lacks. */
int report_write(FILE *out, const struct profile *profile, const struct report_request *request,
                 struct error *err);
