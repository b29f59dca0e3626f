#include "analyzer/stats/diff/change.h"

#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* With fewer runs, what is left after trimming says too little about the spread. */
enum { LEAST_RUNS_TO_TRIM = 8 };

/* Enough for Student's distribution to be the normal one. */
enum { FREEDOM_OF_KNOWN_SPREAD = 1000 };

struct middle {
    double mean, variance; /* the trimmed mean, and how uncertain it is */
    double freedom;
};

static struct middle middle_of(const struct run_series *series, bool logarithmic)
{
    size_t count = series->count;
    AUTO_FREE double *values = memory_calloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = logarithmic ? log(series->values[i]) : series->values[i];
    gsl_sort(values, 1, count);

    size_t cut = count < LEAST_RUNS_TO_TRIM ? 0 : count / 5;
    size_t kept = count - 2 * cut;
    struct middle middle = {gsl_stats_mean(values + cut, 1, kept), 0, (double)kept - 1};
    if (kept < 2)
        return middle;
    for (size_t i = 0; i < cut; i++) {
        values[i] = values[cut];
        values[count - 1 - i] = values[count - 1 - cut];
    }
    double step = logarithmic ? series->resolution / exp(middle.mean) : series->resolution;
    double squares = fmax(gsl_stats_tss(values, 1, count), middle.freedom * step * step / 4);
    middle.variance = squares / ((double)kept * middle.freedom);
    return middle;
}

static double fraction_of(const struct change *change, double difference)
{
    if (change->logarithmic)
        return expm1(difference);
    if (difference == 0)
        return 0;
    return fmax(difference / change->base, -1);
}

static double p_value_of(const struct change *change)
{
    double excess = fmax(fabs(change->difference) - change->slack, 0);
    if (change->error == 0)
        return excess == 0;
    return 2 * gsl_cdf_tdist_Q(excess / change->error, change->freedom);
}

struct change change_between(const struct run_series *base, const struct run_series *now)
{
    double least = fmin(gsl_stats_min(base->values, 1, base->count),
                        gsl_stats_min(now->values, 1, now->count));
    double most = fmax(gsl_stats_max(base->values, 1, base->count),
                       gsl_stats_max(now->values, 1, now->count));
    bool logarithmic = least > 0;
    struct middle a = middle_of(base, logarithmic), b = middle_of(now, logarithmic);
    double variance = a.variance + b.variance;
    struct change change = {
        .base = logarithmic ? exp(a.mean) : a.mean,
        .now = logarithmic ? exp(b.mean) : b.mean,
        .testable = base->count >= CHANGE_LEAST_RUNS && now->count >= CHANGE_LEAST_RUNS,
        .constant = least == most,
        .p_value = 1,
        .logarithmic = logarithmic,
        .difference = b.mean - a.mean,
    };
    change.fraction = fraction_of(&change, change.difference);
    if (!change.testable || change.constant)
        return change;
    change.error = sqrt(variance);
    if (variance > 0)
        change.freedom = 1 / (pow(a.variance / variance, 2) / a.freedom +
                              pow(b.variance / variance, 2) / b.freedom);
    change.p_value = p_value_of(&change);
    return change;
}

void change_allow_drift(struct change *change)
{
    if (!change->testable || change->constant)
        return;
    change->error *= M_SQRT2;
    /* Preemptions come and go with the load, also where there were almost none. */
    double slack = CHANGE_DRIFT * fmax(change->base, 1);
    change->slack = change->logarithmic ? log1p(slack / change->base) : slack;
    change->p_value = p_value_of(change);
}

static double least_variance(const struct change *change, const struct run_series *series,
                             double middle)
{
    double step = series->resolution / (change->logarithmic ? middle : 1);
    return step * step / 4 / (double)series->count;
}

void change_assume_least_spread(struct change *change, const struct run_series *base,
                                const struct run_series *now)
{
    change->error =
        sqrt(least_variance(change, base, change->base) + least_variance(change, now, change->now));
    change->freedom = FREEDOM_OF_KNOWN_SPREAD;
    change->p_value = p_value_of(change);
    change->has_least_interval = true;
}

struct confidence_interval change_interval(const struct change *change, double alpha)
{
    double margin = change->slack;
    if (change->error > 0)
        margin += change->error * gsl_cdf_tdist_Qinv(alpha / 2, change->freedom);
    return (struct confidence_interval){fraction_of(change, change->difference - margin),
                                        fraction_of(change, change->difference + margin)};
}

bool change_gives_way(const struct change *noisy, const struct change *steady, double alpha)
{
    struct confidence_interval wide = change_interval(noisy, alpha),
                               narrow = change_interval(steady, alpha);
    return noisy->p_value >= alpha && (narrow.low > CHANGE_DRIFT || narrow.high < -CHANGE_DRIFT) &&
           wide.low <= narrow.high && narrow.low <= wide.high;
}
