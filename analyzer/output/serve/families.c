#include "analyzer/output/serve/families.h"

#include "analyzer/profile/bound.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

enum {
    CALLS,
    MEASURED,
    OPEN,
    UNWOUND,
    POLLS,
    TIME,
    SELF_TIME,
    CPU_TIME,
    EVENTS,
    PARTIAL,
    DURATION,
    BOUND,
    CAVEAT,
    UNCALLED,
    INLINING_UNKNOWN,
    RUNNING,
    PAUSED,
    AVAILABLE,
    OMITTED,
};

static const struct family families[] = {
    [CALLS] = {"hwprof_calls_total", FAMILY_COUNTER, "Calls that began."},
    [MEASURED] = {"hwprof_measured_calls_total", FAMILY_COUNTER,
                  "Calls whose cost is in the totals: the divisor of an average."},
    [OPEN] = {"hwprof_open_calls", FAMILY_GAUGE, "Calls that have not ended."},
    [UNWOUND] = {"hwprof_unwound_calls_total", FAMILY_COUNTER,
                 "Calls that ended by an exception, a cancellation or a longjmp."},
    [POLLS] = {"hwprof_polls_total", FAMILY_COUNTER, "Polls of an async function or a coroutine."},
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
                  "Elapsed time of the calls that ended; under a budget, an estimate."},
    [BOUND] = {"hwprof_bound", FAMILY_GAUGE,
               "1 while a function's series of that name is only a lower or an upper bound."},
    [CAVEAT] = {"hwprof_function_caveat", FAMILY_GAUGE,
                "1 for a function that has inlined copies, or shares its code with others."},
    [UNCALLED] = {"hwprof_function_uncalled", FAMILY_GAUGE,
                  "1 for a function that was named and has never been called."},
    [INLINING_UNKNOWN] = {"hwprof_inlining_unknown", FAMILY_GAUGE,
                          "1 for a process with a module whose inlined copies cannot be told."},
    [RUNNING] = {"hwprof_process_running", FAMILY_GAUGE,
                 "1 until the process ends; for a program, how many run."},
    [PAUSED] = {"hwprof_process_paused", FAMILY_GAUGE,
                "1 while measuring is paused; for a program, in how many that run."},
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

enum { LONGEST_LABEL = 512 };

/* Where the series of one function, or of a process itself, go. */
struct subject {
    struct series **table;
    const char *labels;
};

char *families_label(const char *before, const char *name, const char *value)
{
    AUTO_FREE char *text = text_shorten(value, LONGEST_LABEL);
    AUTO_FREE char *escaped = memory_calloc(2 * strlen(text) + 1, 1);
    char *end = escaped;
    for (const char *next = text; *next; next++) {
        if (*next == '\\' || *next == '"')
            *end++ = '\\';
        *end++ = *next;
    }
    return memory_asprintf("%s%s%s=\"%s\"", before, *before ? "," : "", name, escaped);
}

char *families_function_labels(const struct profile_function *function)
{
    AUTO_FREE char *module =
        families_label("", "module", function->module ? text_basename(function->module->path) : "");
    return families_label(module, "function", function->name);
}

static void put(const struct subject *subject, int family, double value)
{
    series_add(subject->table, &families[family], "", subject->labels, value);
}

static void put_event(const struct subject *subject, int family, const char *event, double value)
{
    AUTO_FREE char *labels = families_label(subject->labels, "event", event);
    series_add(subject->table, &families[family], "", labels, value);
}

static void put_histogram(const struct subject *subject, const struct profile_metric *time)
{
    const struct family *family = &families[DURATION];
    for (size_t i = 0; i < COUNT_OF(bounds_ns); i++) {
        AUTO_FREE char *labels =
            memory_asprintf("%s,le=\"%g\"", subject->labels, (double)bounds_ns[i] / 1e9);
        double calls = (double)distribution_calls_up_to(&time->ended, bounds_ns[i]);
        series_add(subject->table, family, "_bucket", labels, calls);
    }
    AUTO_FREE char *last = families_label(subject->labels, "le", "+Inf");
    double calls = (double)time->ended.calls, sum = calls > 0 ? time->mean * calls / 1e9 : 0;
    series_add(subject->table, family, "_bucket", last, calls);
    series_add(subject->table, family, "_sum", subject->labels, sum);
    series_add(subject->table, family, "_count", subject->labels, calls);
}

/* It stays 1 when functions with the same labels add up. */
static void put_flag(const struct subject *subject, int family, const char *labels)
{
    if (!series_has(*subject->table, &families[family], labels))
        series_add(subject->table, &families[family], "", labels, 1);
}

/* A series of its own, since a label that came and went would restart the counter that it marks.
 * `event` is NULL unless the marked series has that label. */
static void put_bound(const struct subject *subject, int family, const char *event,
                      enum bound bound)
{
    if (!bound)
        return;
    AUTO_FREE char *marked =
        event ? families_label(subject->labels, "event", event) : memory_strdup(subject->labels);
    AUTO_FREE char *labels = memory_asprintf("%s,series=\"%s\",bound=\"%s\"", marked,
                                             families[family].name, bound_name(bound));
    put_flag(subject, BOUND, labels);
}

static void put_caveats(const struct subject *subject, const struct profile_function *function)
{
    for (enum profile_caveat caveat = 0; caveat < PROFILE_CAVEAT_COUNT; caveat++) {
        if (!function->caveats[caveat])
            continue;
        AUTO_FREE char *labels = families_label(subject->labels, "kind", caveat_name(caveat));
        put_flag(subject, CAVEAT, labels);
    }
}

static void put_metric(const struct subject *subject, const struct profile *profile,
                       const struct profile_function *function, size_t e)
{
    const struct profile_event *event = &profile->events[e];
    const struct profile_metric *metric = &function->row.metrics[e];
    enum bound bound = bound_of_total(function, metric);
    if (e == PROFILE_TIME) {
        put(subject, TIME, (double)metric->total / 1e9);
        put_bound(subject, TIME, NULL, bound);
        put(subject, SELF_TIME, (double)metric->self / 1e9);
        put_bound(subject, SELF_TIME, NULL, bound_of_self(function, metric));
        put_histogram(subject, metric);
    } else if (event->source == HWP_SOURCE_CPU) {
        put(subject, CPU_TIME, (double)metric->total / 1e9);
        put_bound(subject, CPU_TIME, NULL, bound);
    } else {
        put_event(subject, EVENTS, event->name, (double)metric->total);
        put_bound(subject, EVENTS, event->name, bound);
    }
    if (metric->partial)
        put_event(subject, PARTIAL, event->name, (double)metric->partial);
}

void families_put_function(struct series **table, const char *labels, const struct profile *profile,
                           const struct profile_function *function)
{
    const struct subject *subject = &(struct subject){table, labels};
    const struct profile_row *row = &function->row;
    put(subject, CALLS, (double)row->calls);
    put_bound(subject, CALLS, NULL, bound_of_calls(function));
    put(subject, MEASURED, (double)(row->measured + row->skipped_calls));
    put(subject, OPEN, (double)row->open);
    put(subject, UNWOUND, (double)row->unwound);
    if (function->is_async || function->shows_polls)
        put(subject, POLLS, (double)(function->is_async ? row->polls : row->calls));
    put_caveats(subject, function);
    for (size_t e = 0; e < profile->event_count; e++)
        if (row->metrics[e].counted)
            put_metric(subject, profile, function, e);
}

void families_put_uncalled(struct series **table, const struct profile_function *function)
{
    AUTO_FREE char *labels = families_function_labels(function);
    const struct subject *subject = &(struct subject){table, labels};
    if (series_has(*subject->table, &families[CALLS], subject->labels))
        return;
    put_flag(subject, UNCALLED, subject->labels);
    put_caveats(subject, function);
}

void families_put_process(struct series **table, const struct profile *profile, bool is_of_many)
{
    const struct subject *subject = &(struct subject){table, ""};
    const struct profile_process *process = profile->processes[0];
    bool runs = process->state == PROCESS_LIVE;
    put(subject, RUNNING, runs);
    put(subject, PAUSED, process->paused && (runs || !is_of_many));
    if (profile->inlining_unknown)
        put_flag(subject, INLINING_UNKNOWN, "");
    for (size_t e = 0; e < profile->event_count; e++) {
        AUTO_FREE char *labels = families_label("", "event", profile->events[e].name);
        if (!series_has(*table, &families[AVAILABLE], labels))
            series_add(table, &families[AVAILABLE], "", labels, profile->events[e].available);
    }
}

const struct family *families_of_bounds(void)
{
    return &families[BOUND];
}

void families_write(FILE *out, const struct families_owner *owners, size_t count, size_t omitted)
{
    for (size_t f = 0; f < OMITTED; f++) {
        bool is_introduced = false;
        for (size_t i = 0; i < count; i++)
            series_write(out, owners[i].table, &families[f], owners[i].labels, &is_introduced);
    }
    struct series *last = NULL;
    series_add(&last, &families[OMITTED], "", "", (double)omitted);
    series_write(out, last, &families[OMITTED], "", &(bool){false});
    series_free(&last);
}
