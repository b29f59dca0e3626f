/* change: whether one figure differs between two sets of runs, and by how much.
 *
 * The test is Yuen's: Welch's t-test on trimmed means, so the sides may differ in spread and a run
 * that the machine disturbed does not decide. It works on logarithms, as noise and regressions both
 * scale a cost, unless some run's figure is 0. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { CHANGE_LEAST_RUNS = 3 };
#define CHANGE_LEAST_STEADY 0.05 /* a busy machine also slows typical calls a little */

/* One figure for each run. */
struct series {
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
    double p_value;

    bool logarithmic; /* private, as are the next */
    double difference, error, freedom;
};

struct interval {
    double low, high;
};

/* Neither series may be empty. */
struct change change_between(const struct series *base, const struct series *now);

/* Holds the true fraction with a chance of 1 - `alpha`. It leaves out 0 when p_value < alpha. */
struct interval change_interval(const struct change *change, double alpha);

/* Whether `noisy` shows nothing only because of its spread: `steady` is a clear change of at least
 * CHANGE_LEAST_STEADY, and the interval of `noisy` has room for it. */
bool change_gives_way(const struct change *noisy, const struct change *steady, double alpha);
