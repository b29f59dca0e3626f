#include "analyzer/output/top/columns.h"

#include "analyzer/output/event_value.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/profile/bound.h"
#include "analyzer/profile/window.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>

static const struct column fixed[] = {
    {.key = "calls", .kind = COLUMN_CALLS},
    {.key = "time", .kind = COLUMN_TIME},
    {.key = "self", .kind = COLUMN_SELF},
    {.key = "p50", .kind = COLUMN_PERCENTILE, .percent = 50},
    {.key = "p99", .kind = COLUMN_PERCENTILE, .percent = 99},
    {.key = "open", .kind = COLUMN_OPEN},
};

/* After the events, so that a narrow terminal loses these first. */
static const struct column trailing[] = {
    {.key = "mean", .kind = COLUMN_MEAN},
    {.key = "max", .kind = COLUMN_PERCENTILE, .percent = 100},
};

_Static_assert(COUNT_OF(fixed) + COUNT_OF(trailing) + PROFILE_MAX_EVENTS <= COLUMNS_MOST,
               "every column has a place");

size_t columns_list(const struct profile *profile, struct column columns[COLUMNS_MOST])
{
    memcpy(columns, fixed, sizeof fixed);
    size_t count = COUNT_OF(fixed);
    for (size_t e = PROFILE_TIME + 1; e < profile->event_count; e++)
        if (profile->events[e].available)
            columns[count++] =
                (struct column){.key = profile->events[e].name, .kind = COLUMN_EVENT, .event = e};
    memcpy(columns + count, trailing, sizeof trailing);
    return count + COUNT_OF(trailing);
}

static bool is_sum(const struct column *column, const struct scale *scale)
{
    return column->kind == COLUMN_CALLS || column->kind == COLUMN_TIME ||
           column->kind == COLUMN_SELF || (column->kind == COLUMN_EVENT && !scale->per_call);
}

/* Time per second is shown as a percentage of one thread's time. */
static bool is_percentage(const struct column *column, const struct scale *scale)
{
    return scale->seconds > 0 && is_sum(column, scale) && column->kind != COLUMN_CALLS &&
           (column->event == PROFILE_TIME ||
            scale->profile->events[column->event].unit == PROFILE_UNIT_NS);
}

/* perf's own short names, where a long one would take the room of another column. */
static const char *short_name(const char *name)
{
    if (strcmp(name, "context-switches") == 0)
        return "cs";
    if (wait_kind_of_event(name) != HWP_WAIT_KINDS)
        return wait_kind_short_name(wait_kind_of_event(name));
    return strcmp(name, "cpu-time-ns") == 0 ? "cpu" : name;
}

char *column_title(const struct column *column, const struct scale *scale)
{
    const char *suffix = "";
    if (is_percentage(column, scale))
        suffix = "%";
    else if (scale->seconds > 0 && is_sum(column, scale))
        suffix = "/s";
    else if (column->kind == COLUMN_EVENT && scale->per_call)
        suffix = "/call";
    AUTO_FREE char *name = text_printable(short_name(column->key));
    return memory_asprintf("%s%s", name, suffix);
}

static double unscaled(const struct column *column, const struct scale *scale,
                       const struct profile_row *row)
{
    if (column->kind == COLUMN_CALLS || column->kind == COLUMN_OPEN)
        return (double)(column->kind == COLUMN_CALLS ? row->calls : row->open);
    const struct profile_metric *metric = &row->metrics[column->event];
    if (!metric->counted)
        return NAN;
    if (is_sum(column, scale))
        return (double)(column->kind == COLUMN_SELF ? metric->self : metric->total);
    if (!metric->ended.calls)
        return NAN;
    if (column->kind == COLUMN_PERCENTILE)
        return (double)distribution_percentile(&metric->ended, column->percent);
    return metric->mean;
}

double column_value(const struct column *column, const struct scale *scale,
                    const struct profile_function *function, const struct profile_row *row)
{
    double value = unscaled(column, scale, row), seconds = scale->seconds;
    if (seconds <= 0 || !is_sum(column, scale))
        return value;
    if (function->measured_for.is_partial && function->measured_for.ns)
        seconds = (double)function->measured_for.ns / 1e9;
    return value / seconds;
}

static enum bound bound_in(const struct column *column, const struct scale *scale,
                           const struct profile_function *function, const struct profile_row *row)
{
    const struct profile_metric *metric = &row->metrics[column->event];
    if (column->kind == COLUMN_OPEN)
        return bound_of_calls(function);
    if (column->kind == COLUMN_CALLS)
        return bound_of_calls(function) |
               bound_of(window_shortfall(scale->profile) && metric->lower_bound, false);
    if (!is_sum(column, scale))
        return bound_of_spread(metric);
    enum bound bound = column->kind == COLUMN_SELF ? bound_of_self(function, metric)
                                                   : bound_of_total(function, metric);
    return bound | bound_of(metric->partial, false);
}

static struct number unmarked_text(const struct column *column, const struct scale *scale,
                                   double value)
{
    if (column->kind == COLUMN_OPEN || (column->kind == COLUMN_CALLS && scale->seconds <= 0))
        return number_count((uint64_t)value);
    if (column->kind == COLUMN_CALLS)
        return number_short(value);
    return is_percentage(column, scale)
               ? number_decimal(value / 1e9 * 100, 1)
               : event_value_format(&scale->profile->events[column->event], value);
}

static bool is_estimate(const struct column *column, const struct scale *scale,
                        const struct profile_metric *metric)
{
    if (column->kind == COLUMN_CALLS || !is_sum(column, scale))
        return false;
    return metric->estimated ||
           (column->kind == COLUMN_SELF ? probe_error_matters(metric->self, metric->self_error)
                                        : probe_error_matters(metric->total, metric->total_error));
}

struct number column_text(const struct column *column, const struct scale *scale,
                          const struct profile_function *function, const struct profile_row *row)
{
    double value = column_value(column, scale, function, row);
    if (isnan(value))
        return (struct number){"-"};
    struct number plain = unmarked_text(column, scale, value), marked;
    enum bound bound = bound_in(column, scale, function, row);
    if (scale->seconds > 0 && is_sum(column, scale))
        bound |= bound_reversed(bound_of_measured_time(function));
    if (bound || !is_estimate(column, scale, &row->metrics[column->event]))
        return bound_marked(bound, plain);
    snprintf(marked.text, sizeof marked.text, "~%.40s", plain.text);
    return marked;
}
