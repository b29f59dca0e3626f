#include "analyzer/live/serve/metrics.h"

#include "analyzer/cli/memory.h"
#include "analyzer/cli/text.h"
#include "analyzer/live/serve/series.h"
#include "common/base/util.h"

#include <inttypes.h>
#include <string.h>

enum {
    CALLS,
    OPEN,
    UNWOUND,
    TIME,
    SELF_TIME,
    CPU_TIME,
    EVENTS,
    PARTIAL,
    DURATION,
    RUNNING,
    PAUSED,
    AVAILABLE,
    OMITTED,
};

static const struct family families[] = {
    [CALLS] = {"hwprof_calls_total", FAMILY_COUNTER, "Calls that began."},
    [OPEN] = {"hwprof_open_calls", FAMILY_GAUGE, "Calls that have not ended."},
    [UNWOUND] = {"hwprof_unwound_calls_total", FAMILY_COUNTER,
                 "Calls that ended by an exception, a cancellation or a longjmp."},
    [TIME] = {"hwprof_time_seconds_total", FAMILY_COUNTER,
              "Elapsed time, with callees and open calls so far."},
    [SELF_TIME] = {"hwprof_self_time_seconds_total", FAMILY_COUNTER,
                   "Elapsed time, less measured callees."},
    [CPU_TIME] = {"hwprof_cpu_time_seconds_total", FAMILY_COUNTER,
                  "Time on a CPU, with callees and open calls so far."},
    [EVENTS] = {"hwprof_events_total", FAMILY_COUNTER,
                "Each other event of HWPROF_EVENTS, with callees and open calls so far."},
    [PARTIAL] = {"hwprof_partial_calls_total", FAMILY_COUNTER,
                 "Measured calls in which the event was not counted in full."},
    [DURATION] = {"hwprof_call_duration_seconds", FAMILY_HISTOGRAM,
                  "Elapsed time of the measured calls that ended."},
    [RUNNING] = {"hwprof_process_running", FAMILY_GAUGE, "1 until the process ends."},
    [PAUSED] = {"hwprof_process_paused", FAMILY_GAUGE, "1 while measuring is paused."},
    [AVAILABLE] = {"hwprof_event_available", FAMILY_GAUGE,
                   "0 for an event that was asked for and cannot be counted."},
    [OMITTED] = {"hwprof_omitted_functions", FAMILY_GAUGE,
                 "Functions left out to stay within --max-series."},
};

/* From 100 ns to 10 s, three steps to a power of ten. */
static const uint64_t bounds_ns[] = {
    100,        250,        500,        1000,        2500,      5000,      10000,
    25000,      50000,      100000,     250000,      500000,    1000000,   2500000,
    5000000,    10000000,   25000000,   50000000,    100000000, 250000000, 500000000,
    1000000000, 2500000000, 5000000000, 10000000000,
};

enum { LONGEST_LABEL = 512, PROCESS_SERIES = 2, FUNCTION_SERIES = 5, HISTOGRAM_ENDS = 3 };

/* A process, or one of its functions, that asks for room. */
struct candidate {
    const struct profile *profile;
    const struct profile_function *function; /* NULL for the process itself */
};

/* Where the series of one candidate go. */
struct subject {
    struct series **table;
    char *labels;
    uint64_t epoch;
};

static char *label(const char *before, const char *name, const char *value)
{
    AUTO_FREE char *text = text_shorten(value, LONGEST_LABEL);
    AUTO_FREE char *escaped = xcalloc(2 * strlen(text) + 1, 1);
    char *end = escaped;
    for (const char *next = text; *next; next++) {
        if (*next == '\\' || *next == '"')
            *end++ = '\\';
        *end++ = *next;
    }
    return xasprintf("%s%s%s=\"%s\"", before, *before ? "," : "", name, escaped);
}

static char *labels_of(const struct candidate *candidate)
{
    const struct profile_process *process = candidate->profile->processes[0];
    AUTO_FREE char *program = label("", "program", text_basename(process->program));
    char *labels = xasprintf("%s,pid=\"%" PRIu32 "\"", program, process->pid);
    const struct profile_function *function = candidate->function;
    if (!function)
        return labels;
    AUTO_FREE char *with_module =
        label(labels, "module", function->module ? text_basename(function->module->path) : "");
    free(labels);
    return label(with_module, "function", function->name);
}

static void put(const struct subject *subject, int family, double value)
{
    series_add(subject->table, &families[family], "", subject->labels, value, subject->epoch);
}

static void put_event(const struct subject *subject, int family, const char *event, double value)
{
    AUTO_FREE char *labels = label(subject->labels, "event", event);
    series_add(subject->table, &families[family], "", labels, value, subject->epoch);
}

static void put_histogram(const struct subject *subject, const struct profile_figure *time)
{
    const struct family *family = &families[DURATION];
    for (size_t i = 0; i < COUNT_OF(bounds_ns); i++) {
        AUTO_FREE char *labels =
            xasprintf("%s,le=\"%g\"", subject->labels, (double)bounds_ns[i] / 1e9);
        double calls = (double)distribution_calls_up_to(&time->ended, bounds_ns[i]);
        series_add(subject->table, family, "_bucket", labels, calls, subject->epoch);
    }
    AUTO_FREE char *last = label(subject->labels, "le", "+Inf");
    double calls = (double)time->ended.calls, sum = calls > 0 ? time->mean * calls / 1e9 : 0;
    series_add(subject->table, family, "_bucket", last, calls, subject->epoch);
    series_add(subject->table, family, "_sum", subject->labels, sum, subject->epoch);
    series_add(subject->table, family, "_count", subject->labels, calls, subject->epoch);
}

static void put_function(const struct subject *subject, const struct profile *profile,
                         const struct profile_row *row)
{
    put(subject, CALLS, (double)row->calls);
    put(subject, OPEN, (double)row->open);
    put(subject, UNWOUND, (double)row->unwound);
    for (size_t e = 0; e < profile->event_count; e++) {
        const struct profile_event *event = &profile->events[e];
        const struct profile_figure *figure = &row->figures[e];
        if (!figure->counted)
            continue;
        if (e == PROFILE_TIME) {
            put(subject, TIME, (double)figure->total / 1e9);
            put(subject, SELF_TIME, (double)figure->self / 1e9);
            put_histogram(subject, figure);
        } else if (event->source == HWP_SOURCE_CPU) {
            put(subject, CPU_TIME, (double)figure->total / 1e9);
        } else {
            put_event(subject, EVENTS, event->name, (double)figure->total);
        }
        if (figure->partial)
            put_event(subject, PARTIAL, event->name, (double)figure->partial);
    }
}

/* Processes may share their labels, after an exec for one, and these must not add up. */
static void put_process(const struct subject *subject, const struct profile *profile)
{
    if (series_has(*subject->table, &families[RUNNING], subject->labels))
        return;
    put(subject, RUNNING, profile->processes[0]->state == PROFILE_LIVE);
    put(subject, PAUSED, profile->processes[0]->paused);
    for (size_t e = 0; e < profile->event_count; e++)
        put_event(subject, AVAILABLE, profile->events[e].name, profile->events[e].available);
}

/* The most series that a candidate takes. */
static size_t room_for(const struct candidate *candidate)
{
    size_t events = candidate->profile->event_count;
    if (!candidate->function)
        return PROCESS_SERIES + events;
    return FUNCTION_SERIES + 2 * events + COUNT_OF(bounds_ns) + HISTOGRAM_ENDS;
}

static uint64_t time_of(const struct candidate *candidate)
{
    return candidate->function ? candidate->function->row.figures[PROFILE_TIME].total : UINT64_MAX;
}

/* Running processes share the room by time. Ended ones take what is left, newest first. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    bool a_runs = a->profile->processes[0]->state == PROFILE_LIVE;
    bool b_runs = b->profile->processes[0]->state == PROFILE_LIVE;
    if (a_runs != b_runs)
        return ORDER(b_runs, a_runs);
    if (!a_runs && a->profile != b->profile)
        return ORDER(b->profile->start_unix_ns + b->profile->end_ns,
                     a->profile->start_unix_ns + a->profile->end_ns);
    return ORDER(time_of(b), time_of(a));
}

/* Functions with the same labels, such as compiler clones, add up. Returns false without room. */
static bool admit(struct series **table, const struct candidate *candidate, size_t max_series)
{
    const struct profile *profile = candidate->profile;
    if (series_count(*table) + room_for(candidate) > max_series)
        return false;
    AUTO_FREE char *labels = labels_of(candidate);
    /* Another process with these labels, or a reset, makes another epoch. */
    uint64_t epoch = profile->start_unix_ns + profile->processes[0]->generation;
    struct subject subject = {table, labels, epoch};
    if (candidate->function)
        put_function(&subject, profile, &candidate->function->row);
    else
        put_process(&subject, profile);
    return true;
}

void metrics_write(struct metrics *metrics, FILE *out, struct profile *const *profiles,
                   size_t profile_count)
{
    AUTO_FREE struct candidate *candidates = NULL;
    size_t count = 0;
    for (size_t i = 0; i < profile_count; i++) {
        ARRAY_PUSH(candidates, count, (struct candidate){profiles[i], NULL});
        for (size_t f = 0; f < profiles[i]->function_count; f++)
            ARRAY_PUSH(candidates, count,
                       (struct candidate){profiles[i], profiles[i]->functions[f]});
    }
    ARRAY_SORT(candidates, count, compare_candidates);

    struct series *table = NULL;
    size_t omitted = 0;
    for (size_t i = 0; i < count; i++)
        if (!admit(&table, &candidates[i], metrics->max_series - 1) && candidates[i].function)
            omitted++;
    series_add(&table, &families[OMITTED], "", "", (double)omitted, 0);

    series_keep_rising(table, metrics->last);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        series_write(out, table, &families[i]);
    metrics_free(metrics);
    metrics->last = table;
}

void metrics_free(struct metrics *metrics)
{
    series_free(&metrics->last);
}
