#include "analyzer/stats/diff/matching.h"

#include "common/util/util.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

size_t match_name_length(const char *name)
{
    static const char *const suffixes[] = {" [clone .",     ".constprop.", ".isra.",
                                           ".part.",        ".lto_priv.",  ".llvm.",
                                           ".specialized.", ".__uniq."};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix != name)
            length = MIN(length, (size_t)(suffix - name));
    }
    return length;
}

static void add_sighting(struct match **matches, int side, struct sighting sighting)
{
    const char *name = sighting.function->name;
    size_t length = match_name_length(name);
    struct match *match;
    HASH_FIND(hh, *matches, name, length, match);
    if (!match) {
        match = memory_calloc(1, sizeof *match);
        match->name = memory_asprintf("%.*s", (int)length, name);
        HASH_ADD_KEYPTR(hh, *matches, match->name, length, match);
    }
    ARRAY_PUSH(match->sightings[side], match->count[side], sighting);
}

static void add_run(struct match **matches, int side, const struct profile *run,
                    const char *selectors, struct error *err)
{
    AUTO_FREE const struct profile_function **selected = NULL;
    size_t count = run->function_count;
    if (selectors && profile_select(run, selectors, &selected, &count, err) < 0)
        return;
    for (size_t i = 0; i < count; i++)
        add_sighting(matches, side,
                     (struct sighting){run, selected ? selected[i] : run->functions[i]});
}

int matches_find(struct match **matches, const struct side sides[SIDES], const char *selectors,
                 struct error *err)
{
    const struct profile *first = sides[BASE].runs[0];
    if (first->skipped_count)
        error_set(err, -ENODATA, "no run called a measured function: %s: %s",
                  first->skipped[0].name, first->skipped[0].reason);
    else
        error_set(err, -ENODATA, "no run called a measured function; check the selectors");
    *matches = NULL;
    for (int side = BASE; side < SIDES; side++)
        for (size_t i = 0; i < sides[side].run_count; i++)
            add_run(matches, side, sides[side].runs[i], selectors, err);
    return *matches ? 0 : err->code;
}

void matches_free(struct match *matches)
{
    struct match *match = matches;
    HASH_CLEAR(hh, matches);
    while (match) {
        struct match *next = match->hh.next;
        free(match->sightings[BASE]);
        free(match->sightings[NEW]);
        free(match->name);
        free(match);
        match = next;
    }
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void matches_list_uncalled(struct comparison *comparison, const struct match *matches)
{
    if (comparison->request->functions || comparison->request->threads)
        return;
    size_t count = 0;
    for (int side = BASE; side < SIDES; side++) {
        const struct profile *run = comparison->sides[side].runs[0];
        for (size_t i = 0; i < run->uncalled_count; i++) {
            char *name = arena_strdup(&comparison->arena, run->uncalled[i]->name);
            name[match_name_length(name)] = '\0';
            const struct match *match;
            HASH_FIND_STR(matches, name, match);
            if (!match)
                ARRAY_PUSH(comparison->uncalled, count, name);
        }
    }
    const char **names = comparison->uncalled;
    ARRAY_SORT(names, count, by_text);
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(names[i], names[comparison->uncalled_count - 1]) != 0)
            names[comparison->uncalled_count++] = names[i];
}

/* A value is `sum` over `weight`, so that functions of the same name can be added up. */
struct ratio {
    double sum, weight;
};

static struct ratio ratio_of(const struct profile_row *row, int event, enum statistic statistic)
{
    const struct profile_metric *metric = &row->metrics[event];
    double calls =
        (double)(metric->gaps & PROFILE_GAP_UNMEASURED ? row->measured + row->skipped_calls
                                                       : row->calls);
    double ended = (double)metric->ended.calls;
    if (!metric->counted)
        return (struct ratio){0};
    if (statistic == STATISTIC_TOTAL)
        return (struct ratio){(double)metric->total, 1};
    if (statistic == STATISTIC_MEDIAN || statistic == STATISTIC_P99) {
        double percent = statistic == STATISTIC_MEDIAN ? 50 : 99;
        return (struct ratio){(double)distribution_percentile(&metric->ended, percent) * ended,
                              ended};
    }
    /* The totals lack part of some calls, so use the calls that were counted in full. */
    if (metric->partial && (statistic == STATISTIC_SELF || !metric->ended.calls))
        return (struct ratio){0};
    if (metric->partial)
        return (struct ratio){metric->mean * calls, calls};
    return (struct ratio){(double)(statistic == STATISTIC_SELF ? metric->self : metric->total),
                          calls};
}

static void add_metric(struct run_series *series, struct ratio ratio, enum statistic statistic)
{
    double value = ratio.sum, step = 1;
    if (statistic != STATISTIC_TOTAL) {
        value /= ratio.weight;
        bool binned = statistic == STATISTIC_MEDIAN || statistic == STATISTIC_P99;
        step = binned ? fmax(1, value / HWP_BUCKETS) : 1 / ratio.weight;
    }
    series->resolution = series->count ? fmin(series->resolution, step) : step;
    ARRAY_PUSH(series->values, series->count, value);
}

struct run_series match_series(const struct match *match, int side, const struct measure *measure,
                               enum statistic statistic)
{
    return match_scaled_series(match, side, measure, statistic, 0);
}

struct run_series match_scaled_series(const struct match *match, int side,
                                      const struct measure *measure, enum statistic statistic,
                                      double length_ns)
{
    struct run_series series = {0};
    const struct sighting *sightings = match->sightings[side];
    for (size_t i = 0; i < match->count[side];) {
        const struct profile *run = sightings[i].run;
        int event = measure->is_calls ? -1 : profile_find_event(run, measure->event.name);
        struct ratio whole = {0};
        for (; i < match->count[side] && sightings[i].run == run; i++) {
            const struct profile_row *row = &sightings[i].function->row;
            struct ratio part = {0};
            if (measure->is_calls)
                part = (struct ratio){(double)row->calls, 1};
            else if (event >= 0)
                part = ratio_of(row, event, statistic);
            double measured_ns = (double)sightings[i].function->measured_for.ns;
            whole.sum +=
                length_ns > 0 && measured_ns > 0 ? part.sum * length_ns / measured_ns : part.sum;
            whole.weight += part.weight;
        }
        if (whole.weight > 0)
            add_metric(&series, whole, measure->is_calls ? STATISTIC_TOTAL : statistic);
    }
    return series;
}

static enum bound bound_in(const struct sighting *sighting, const struct measure *measure,
                           enum statistic statistic)
{
    const struct profile_function *function = sighting->function;
    if (measure->is_calls)
        return bound_of_calls(function);
    int event = profile_find_event(sighting->run, measure->event.name);
    const struct profile_row *row = &function->row;
    if (event < 0 || !row->metrics[event].counted)
        return bound_of(statistic == STATISTIC_TOTAL, false);
    const struct profile_metric *metric = &row->metrics[event];
    if (statistic == STATISTIC_TOTAL)
        return bound_of_total(function, metric) | bound_of(metric->partial, false);
    if (statistic == STATISTIC_MEDIAN || statistic == STATISTIC_P99 || metric->partial)
        return bound_of_spread(metric);
    /* Calls that were only counted are no part of a mean. */
    enum bound bound = bound_of(metric->gaps & ~PROFILE_GAP_UNMEASURED, calls_may_exceed(metric));
    return statistic == STATISTIC_SELF
               ? bound | bound_of(metric->self_lower_bound, metric->self_upper_bound)
               : bound;
}

enum bound match_bound(const struct match *match, int side, const struct measure *measure,
                       enum statistic statistic)
{
    enum bound bound = BOUND_EXACT;
    for (size_t i = 0; i < match->count[side]; i++)
        bound |= bound_in(&match->sightings[side][i], measure, statistic);
    return bound;
}

static const char *why_incomplete(const struct sighting *sighting, const struct measure *measure)
{
    const struct profile_function *function = sighting->function;
    int event = measure->is_calls ? -1 : profile_find_event(sighting->run, measure->event.name);
    if (event >= 0) {
        const struct profile_metric *metric = &function->row.metrics[event];
        if (*sighting->run->events[event].reason && (metric->lower_bound || !metric->counted))
            return sighting->run->events[event].reason;
        if (*function->reason)
            return function->reason;
        if (metric->gaps & PROFILE_GAP_OPEN)
            return "a call had not ended";
        if (metric->gaps & PROFILE_GAP_RESUMED)
            return "a call went on elsewhere";
    }
    for (enum profile_caveat caveat = 0; caveat < PROFILE_CAVEAT_COUNT; caveat++)
        if (function->caveats[caveat])
            return function->caveats[caveat];
    return "";
}

const char *match_why_incomplete(const struct match *match, int side, const struct measure *measure)
{
    const char *reason = "";
    for (size_t i = 0; i < match->count[side] && !*reason; i++)
        reason = why_incomplete(&match->sightings[side][i], measure);
    return reason;
}
