#include "analyzer/stats/diff/lengths.h"

#include "common/util/util.h"

#include <math.h>

static bool has_chosen_length(const struct sighting *sighting)
{
    bool is_chosen = sighting->function->measured_for.is_partial;
    for (size_t p = 0; p < sighting->run->process_count && !is_chosen; p++) {
        const struct profile_process *process = sighting->run->processes[p];
        is_chosen = process->attached || process->generation || process->was_paused;
    }
    return is_chosen;
}

void lengths_compare(const struct match *match, struct compared_function *function)
{
    bool is_chosen = false;
    for (int side = BASE; side < SIDES; side++) {
        double sum_ns = 0;
        for (size_t i = 0; i < match->count[side]; i++) {
            const struct sighting *sighting = &match->sightings[side][i];
            sum_ns += (double)sighting->function->measured_for.ns;
            is_chosen = is_chosen || has_chosen_length(sighting);
        }
        function->measured_ns[side] = sum_ns / fmax((double)match->count[side], 1);
    }
    const double *ns = function->measured_ns;
    function->lengths_differ = is_chosen && ns[BASE] > 0 && ns[NEW] > 0 && ns[BASE] != ns[NEW];
}

static bool is_mostly_open(const struct match *match)
{
    double calls = 0, open = 0;
    for (int side = BASE; side < SIDES; side++)
        for (size_t i = 0; i < match->count[side]; i++) {
            calls += (double)match->sightings[side][i].function->row.calls;
            open += (double)match->sightings[side][i].function->row.open;
        }
    return 2 * open >= calls;
}

/* The mean of calls that outlast the measurement, such as a thread's main loop, is a sum too. A
 * total over a fixed number of calls is not scaled: slower calls are what made the time longer. */
static bool may_follow_length(const struct match *match, const struct compared_function *function,
                              const struct measure *measure, enum statistic statistic)
{
    if (measure->is_calls)
        return true;
    if (is_mostly_open(match))
        return statistic != STATISTIC_MEDIAN && statistic != STATISTIC_P99;
    double calls = log(function->calls[NEW] / function->calls[BASE]);
    double length = log(function->measured_ns[NEW] / function->measured_ns[BASE]);
    return statistic == STATISTIC_TOTAL && fabs(calls - length) < fabs(calls);
}

static bool find_change(const struct match *match, enum statistic statistic, double length_ns,
                        struct finding *finding)
{
    struct run_series base =
        match_scaled_series(match, BASE, finding->measure, statistic, length_ns);
    struct run_series now = match_scaled_series(match, NEW, finding->measure, statistic, length_ns);
    finding->runs[BASE] = base.count;
    finding->runs[NEW] = now.count;
    if (base.count && now.count)
        finding->change = change_between(&base, &now);
    if (finding->measure->drifts)
        change_allow_drift(&finding->change);
    free(base.values);
    free(now.values);
    return base.count && now.count;
}

void lengths_take_smaller(struct finding *finding, struct change scaled)
{
    double plain = finding->change.fraction;
    finding->is_ambiguous = plain * scaled.fraction < 0;
    finding->is_scaled = fabs(log1p(scaled.fraction)) < fabs(log1p(plain));
    if (finding->is_scaled)
        finding->change = scaled;
}

bool lengths_find_change(const struct match *match, const struct compared_function *function,
                         enum statistic statistic, struct finding *finding)
{
    if (!find_change(match, statistic, 0, finding))
        return false;
    if (!function->lengths_differ ||
        !may_follow_length(match, function, finding->measure, statistic))
        return true;
    struct finding scaled = {.measure = finding->measure};
    find_change(match, statistic, function->measured_ns[BASE], &scaled);
    lengths_take_smaller(finding, scaled.change);
    return true;
}
