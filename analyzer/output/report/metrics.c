#include "analyzer/output/report/metrics.h"

#include "analyzer/output/event_value.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *key, *title;
    double percent;
} statistics[STATISTIC_COUNT] = {
    {"total", "total", 0}, {"self", "self", 0},   {"mean", "mean", 0},
    {"min", "min", 0},     {"p50", "median", 50}, {"p90", "p90", 90},
    {"p95", "p95", 95},    {"p99", "p99", 99},    {"max", "max", 100},
};

const char *statistic_key(enum statistic statistic)
{
    return statistics[statistic].key;
}

const char *statistic_title(enum statistic statistic)
{
    return statistics[statistic].title;
}

bool statistic_is_known(const struct profile_metric *metric, enum statistic statistic)
{
    return metric->counted && (statistic < STATISTIC_MEAN || metric->ended.calls);
}

uint64_t statistic_value(const struct profile_metric *metric, enum statistic statistic)
{
    switch (statistic) {
    case STATISTIC_TOTAL:
        return metric->total;
    case STATISTIC_SELF:
        return metric->self;
    case STATISTIC_MEAN:
        return amount_round(metric->mean);
    default:
        return distribution_percentile(&metric->ended, statistics[statistic].percent);
    }
}

enum bound statistic_bound(const struct profile_function *function,
                           const struct profile_metric *metric, enum statistic statistic)
{
    if (statistic == STATISTIC_TOTAL)
        return bound_of_total(function, metric);
    return statistic == STATISTIC_SELF ? bound_of_self(function, metric) : bound_of_spread(metric);
}

uint64_t statistic_error(const struct profile_metric *metric, enum statistic statistic)
{
    uint64_t error = statistic == STATISTIC_TOTAL  ? metric->total_error
                     : statistic == STATISTIC_SELF ? metric->self_error
                                                   : metric->call_error;
    return error && probe_error_matters(statistic_value(metric, statistic), error) ? error : 0;
}

struct number metric_text(const struct profile_event *event, double value, enum bound bound,
                          bool approximate)
{
    struct number number;
    snprintf(number.text, sizeof number.text, "%s%s%.40s", bound_mark(bound_shown(bound, value)),
             approximate ? "~" : "", event_value_format(event, value).text);
    return number;
}

struct number statistic_text(const struct profile_event *event,
                             const struct profile_function *function,
                             const struct profile_metric *metric, enum statistic statistic)
{
    double value =
        statistic == STATISTIC_MEAN ? metric->mean : (double)statistic_value(metric, statistic);
    bool estimated = metric->estimated && (statistic < STATISTIC_MEAN || metric->stood_for);
    return metric_text(event, value, statistic_bound(function, metric, statistic),
                       estimated || statistic_error(metric, statistic));
}

struct number metric_margin(const struct profile_event *event, const struct profile_metric *metric)
{
    struct number number = {"?"};
    if (isnan(metric->margin))
        return number;
    if (metric->margin >= (double)metric->total)
        return event_value_format(event, metric->margin);
    /* Rounded up, so that a narrow interval never reads as none. */
    double percent = ceil(1000 * metric->margin / (double)metric->total) / 10;
    snprintf(number.text, sizeof number.text, "%.*f%%", percent < 100, percent);
    return number;
}

/* Whether it is that event, with or without a modifier. */
static bool is_named(const struct profile_event *event, const char *name)
{
    return strncmp(event->name, name, strlen(name)) == 0 && strchr(":", event->name[strlen(name)]);
}

/* The event of that name that counts the same modes as `other`, or -1. */
static int find_partner(const struct profile *profile, const struct profile_event *other,
                        const char *name)
{
    for (size_t e = 0; e < profile->event_count; e++) {
        const struct profile_event *event = &profile->events[e];
        if (event->available && is_named(event, name) && event->user == other->user &&
            event->kernel == other->kernel)
            return (int)e;
    }
    return -1;
}

size_t ratios_find(const struct profile *profile, uint32_t event_mask,
                   struct ratio ratios[PROFILE_MAX_EVENTS])
{
    size_t count = 0;
    for (size_t e = 0; e < profile->event_count; e++) {
        const struct profile_event *event = &profile->events[e];
        if (!event->available || !(event_mask >> e & 1))
            continue;
        bool is_ipc = is_named(event, "instructions");
        if (is_ipc ? count && ratios[0].is_ipc : !strcasestr(event->name, "miss"))
            continue;
        int below = find_partner(profile, event, is_ipc ? "cycles" : "instructions");
        if (below < 0)
            continue;
        size_t place = is_ipc ? 0 : count;
        memmove(&ratios[place + 1], &ratios[place], (count++ - place) * sizeof *ratios);
        ratios[place] = (struct ratio){e, (size_t)below, is_ipc};
    }
    return count;
}

double ratio_value(const struct ratio *ratio, const struct profile_row *row)
{
    const struct profile_metric *above = &row->metrics[ratio->above];
    const struct profile_metric *below = &row->metrics[ratio->below];
    if (!above->counted || !below->counted || above->partial || below->partial || !below->total ||
        (above->gaps | below->gaps) & PROFILE_GAP_UNSEEN)
        return NAN;
    return (ratio->is_ipc ? 1 : 1000) * (double)above->total / (double)below->total;
}
