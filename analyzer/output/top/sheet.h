/* sheet: one refresh of `top` as lines of printable text, for a terminal or a pipe. */
#pragma once
#include "analyzer/output/top/columns.h"
#include "analyzer/output/top/interval.h"

enum { SHEET_TEXT_BYTES = 256 };

/* What the user chose. */
struct display {
    char sort[SHEET_TEXT_BYTES];   /* a column's key or "name"; else time, or self of samples */
    char filter[SHEET_TEXT_BYTES]; /* part of a function's or thread's name, or selectors */
    bool reverse;
    bool threads;  /* a row for each function and thread */
    bool totals;   /* since the start or the last reset, and not the last interval */
    bool per_call; /* events as means of a call */
};

/* The part of the table that there is room for. */
struct extent {
    size_t width; /* 0 for no limit */
    size_t first_row, most_rows;
};

struct sheet {
    char *status; /* who is watched, and over what time */
    char *notes;  /* the filter, events that are not counted, why there is no row; may be "" */
    char *remark; /* where inlined copies cannot be told, or the sampler's warning; may be "" */
    char *titles;
    size_t sorted_at, sorted_width; /* the place of the sorted column's title in `titles` */
    char **lines;
    size_t line_count;
    size_t first_row; /* moved back, if the extent lay past the end */
    size_t row_count; /* of the whole table */
};

/* Columns that do not fit are left out from the right, but never the sorted one. */
void sheet_make(struct sheet *sheet, const struct interval *interval, const struct display *display,
                struct extent extent);

/* Sorts by the column that is `step`, 1 or -1, from the present one. */
void sheet_move_sort(const struct interval *interval, struct display *display, int step);

/* Sorts by a column that the user named. While there is no process, any event's name will do. */
int sheet_choose_sort(const struct interval *interval, struct display *display, const char *key,
                      struct error *err);

void sheet_free(struct sheet *sheet);
