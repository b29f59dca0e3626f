/* export: a profile in the formats that other viewers read.
 *
 * Those viewers know plain stacks and plain numbers, while a profile has measured paths, separately
 * sampled native stacks, and values that may be bounds. The steps between them:
 * - scope.c checks the options, and selects the nodes and the metric.
 * - flame.c builds one tree of stacks for pprof, folded stacks, the SVG and the page. sites.c
 *   inserts the native frames, and places.c names them.
 * - calls.c selects the single calls for the trace and the page's timeline, in bounded memory.
 * - marks.c puts bounds into frame names, and their causes into notes.
 * - stack_table.c gives stack samples and the live heap one shape. An export is of one such table
 *   or of the measured functions; only the page holds them all, side by side.
 * - pprof.c, folded.c, svg.c, trace.c, firefox.c and html.c each write one format.
 *
 * In every format, a measured function's branches add up to its value in the report. Each writer
 * leaves `out` open and flushed, and fails when it cannot be written. The writers keep no state, so
 * any number of threads may export at once. */
#pragma once
#include "analyzer/profile/profile.h"

#include <stdio.h>

enum { EXPORT_TRACE_CALLS = 500000, EXPORT_HTML_CALLS = 50000 };

/* Starts as {0}, which is the whole profile, by time. */
struct export_options {
    /* What a viewer shows first, and all that folded stacks and the SVG hold: "calls", or an event
     * as profile_require_event takes it. An event that was not counted is an error. Or a measure of
     * a stack table, such as "off-cpu", which makes it an export of that table. */
    const char *event;
    bool samples; /* the stack samples, also where functions were measured */
    /* Single calls (the trace, and the page's timeline) are those that overlap this range, in the
     * profile's time. A `to_ns` of 0 is the end. */
    uint64_t from_ns, to_ns;
    size_t max_calls; /* of those, the most that are kept: the longest. 0 is the format's default */
    const char *functions; /* selectors: only these functions and what they call. NULL is all */
    bool no_native;        /* leave native stacks out, where they were recorded */
    bool hides_arguments;  /* of the slowest calls, which are the program's users' data */
    bool every_table;      /* set by export_html, which shows also those that were not asked for */
    bool is_window;        /* the profile covers a chosen span of a running process */
    /* Told what an export leaves out, in sentences. May be NULL. */
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
};

/* Gzipped protobuf, with a sample type for "calls" and for each event that was counted. */
int export_pprof(FILE *out, const struct profile *profile, const struct export_options *options,
                 struct error *err);

/* One line for each stack, as flame graph tools read them. */
int export_folded(FILE *out, const struct profile *profile, const struct export_options *options,
                  struct error *err);

/* A flame graph. */
int export_svg(FILE *out, const struct profile *profile, const struct export_options *options,
               struct error *err);

/* Single calls in the JSON trace event format. A stack table has none, and goes to export_firefox.
 */
int export_trace(FILE *out, const struct profile *profile, const struct export_options *options,
                 struct error *err);

/* A stack table as call trees, in the Firefox Profiler's processed format. Unless the options ask
 * for another table, it is that of the samples. */
int export_firefox(FILE *out, const struct profile *profile, const struct export_options *options,
                   struct error *err);

/* One page that needs no other file and no network. Its script and style are inline, and it carries
 * its own Content-Security-Policy. */
int export_html(FILE *out, const struct profile *profile, const struct export_options *options,
                struct error *err);
