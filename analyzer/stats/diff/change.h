/* change: whether one figure differs between two sets of runs, and by how much.
 *
 * The test is Yuen's: Welch's t-test on trimmed means, so the sides may differ in spread and a run
 * that the machine disturbed does not decide. It works on logarithms, as noise and regressions both
 * scale a cost, unless some run's figure is 0. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { CHANGE_LEAST_RUNS = 3 };
#define CHANGE_DRIFT 0.05 /* how far a machine's own speed commonly moves */

/* One figure for each run. */
struct run_series {
    double *values;
    size_t count;
    /* The least step that a figure can take. Runs that agree prove no more than this, though they
     * have no spread. */
    double resolution;
};

/* Changes are fractions of `base`: 0.5 is half as much again. They are infinite from a base of 0.
 */
struct change {
    double base, now; /* the middle of each side */
    double fraction;
    bool testable; /* both sides have CHANGE_LEAST_RUNS; otherwise the rest is meaningless */
    bool constant; /* every run of both sides has the same figure */
    bool has_least_interval; /* see change_assume_least_spread */
    double p_value;

    bool logarithmic; /* private, as are the next */
    double difference, error, freedom, slack;
};

struct confidence_interval {
    double low, high;
};

/* Neither series may be empty. */
struct change change_between(const struct run_series *base, const struct run_series *now);

/* For sides that did not take turns. Each then shares the state that the machine was in, so its
 * runs count for half as many, and a change of CHANGE_DRIFT is no evidence. */
void change_allow_drift(struct change *change);

/* For a change that is not testable: gives it the error that the series' resolutions alone cause,
 * so that it has an interval. It stays not testable. */
void change_assume_least_spread(struct change *change, const struct run_series *base,
                                const struct run_series *now);

/* Holds the true fraction with a chance of 1 - `alpha`. It leaves out 0 when p_value < alpha. */
struct confidence_interval change_interval(const struct change *change, double alpha);

/* Whether `noisy` shows nothing only because of its spread: `steady` is a clear change of at least
 * CHANGE_DRIFT, and the interval of `noisy` has room for it. */
bool change_gives_way(const struct change *noisy, const struct change *steady, double alpha);
