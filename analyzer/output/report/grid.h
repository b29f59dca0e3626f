/* grid: columns of values and a name after them, fitted to the width of the output.
 *
 * Titles are shortened first, then the least important columns are left out until names have room,
 * and names are shortened to the remaining width. Each cell is computed twice, to measure it and to
 * write it, and is never stored. */
#pragma once
#include "analyzer/output/report/view.h"
#include "analyzer/util/number.h"

enum { GRID_MAX_COLUMNS = 2 * PROFILE_MAX_EVENTS + 16 };

struct grid_column {
    const char *title, *short_title; /* the second may be NULL */
    unsigned rank;                   /* 0 always stays; the highest goes first */
    int kind;                        /* these three are the caller's */
    size_t event;
    enum statistic statistic;
};

struct grid_label {
    const char *name;
    size_t depth;                            /* in a tree */
    const char *prefix;                      /* may be NULL */
    char marks[160];                         /* follows the name; the program's text */
    const struct profile_function *function; /* NULL for what was sampled */
    uint64_t open, open_age_ns;
    uint64_t total_error,
        self_error; /* the probe's, in the lead event; 0 where they do not matter */
    bool within_noise, faint;
};

struct grid {
    struct grid_column columns[GRID_MAX_COLUMNS];
    size_t column_count, row_count;
    const char *label_title;
    bool has_own_key; /* the caller explains the marks */
    const void *context;
    struct number (*cell)(const void *context, size_t row, const struct grid_column *column);
    void (*label)(const void *context, size_t row, struct grid_label *label);
};

void grid_add(struct grid *grid, struct grid_column column);

/* Adds a column of one event's totals, under its name. */
void grid_add_event(struct grid *grid, const struct report_view *view, struct grid_column column);

/* Appends to a label's marks. */
__attribute__((format(printf, 2, 3))) void grid_mark(struct grid_label *label, const char *format,
                                                     ...);

#define GRID_UNKNOWN ((struct number){"-"})

/* Writes the grid, a key to the marks in it, and which columns were left out. */
void grid_write(const struct grid *grid, const struct report_view *view);
