/* screen: `top` on a terminal. ncurses stays behind this header.
 *
 * At each refresh, interval.c loads the watched recordings and subtracts the previous load. rows.c
 * filters and sorts the functions of that window, columns.c computes their values, caption.c writes
 * the lines above the table, and sheet.c lays all of it out as lines of printable text. screen.c
 * draws those lines and reads keys; in batch mode, the command prints the same lines.
 *
 * A process that is not measured is sampled instead, and sampled.c gives the rows, values and
 * captions of samples.
 *
 * A key changes only the display settings, never the loaded profiles. Rates are over the measured
 * length of the window, not over the interval that was asked for. */
#pragma once
#include "analyzer/output/top/sheet.h"

/* For --help, and for the ? key. */
#define SCREEN_KEYS                                                                                \
    "  < >  Left Right   sort by the previous or next column, and bring it into view\n"            \
    "  r                 reverse the order\n"                                                      \
    "  /                 filter by name or selector; Enter keeps it, Esc clears it\n"              \
    "  t                 a row for each thread\n"                                                  \
    "  c                 totals since the start or the last reset\n"                               \
    "  a                 events as averages of a call\n"                                           \
    "  Space             hold the figures\n"                                                       \
    "  Up Down PgUp PgDn Home End   scroll\n"                                                      \
    "  q                 quit"

/* Runs until the user quits, the terminal goes away or `refreshes` intervals have passed. */
int screen_run(struct interval *interval, struct display *display, uint64_t refreshes,
               struct error *err);
