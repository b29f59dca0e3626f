/* comparison: a verdict on each function and event of two sets of runs.
 *
 * Runs differ by chance, and builds differ in what the compiler inlined, cloned or merged. A
 * verdict must not mistake either for a change in cost. comparison_make takes these steps, and
 * prints nothing:
 * - matching.c finds each function in all runs by its name, so the builds may differ.
 * - Each run gives one value for a function and event. The calls of one run share that run's
 *   conditions, so they are not independent evidence.
 * - change.c tests the two sides' values, and gives a confidence interval.
 * - lengths.c discounts what follows from being measured for a longer or shorter time.
 * - caveats.c marks a function as not comparable when its inlining or shared code changed.
 * - gate.c lists what --fail-above was asked to check and could not.
 * Where stack samples are compared, sampled.c finds the functions and their values instead.
 *
 * The significance level is divided among the tests (Bonferroni), so more functions do not bring
 * more false alarms. Gated events divide it among themselves alone, so an event that is only shown
 * does not make a gate less sensitive. */
#pragma once
#include "analyzer/profile/bound.h"
#include "analyzer/stats/diff/change.h"
#include "analyzer/stats/diff/request.h"
#include "analyzer/util/memory.h"

enum { BASE, NEW, SIDES };

extern const char *const side_names[SIDES];

struct side {
    const char *label; /* a path or a command */
    struct profile **runs;
    size_t run_count;
};

/* An event that both sides counted, or the number of calls. */
struct measure {
    struct profile_event event;
    bool is_calls;
    bool drifts;  /* it depends on the machine's state, and the sides did not take turns */
    double limit; /* the fraction that --fail-above allows; infinite without one */
};

enum verdict {
    VERDICT_TOO_FEW_RUNS,
    VERDICT_NOT_COMPARABLE,
    VERDICT_NO_CLEAR_CHANGE,
    VERDICT_BETTER,
    VERDICT_WORSE
};

struct finding {
    const struct measure *measure;
    size_t runs[SIDES];
    enum bound bounds[SIDES];
    struct change change;
    struct change median;                /* testable only where STATISTIC_AUTO may use it */
    bool by_median;                      /* and it did: `change` is now the median's */
    bool is_scaled;                      /* `change` is of sums scaled to the base's length */
    bool is_ambiguous;                   /* scaled and not, the sums change in opposite ways */
    struct confidence_interval interval; /* not with too few runs */
    enum verdict verdict;
    bool exceeds_sampling_error; /* with too few runs: the interval of that error leaves out 0 */
    bool fails;                  /* worse, and past the measure's limit */
};

struct compared_function {
    const char *name;
    bool present[SIDES];
    double calls[SIDES], time_ns[SIDES]; /* in a run that called it; time is NaN if not counted */
    enum bound calls_bound[SIDES], time_bound[SIDES];
    double measured_ns[SIDES]; /* for how long, in a run that called it */
    bool lengths_differ;       /* and a user chose how long, so that sums may follow */
    const char *caveats[SIDES][PROFILE_CAVEAT_COUNT];
    /* Why, if the sides measured different calls or name it differently. */
    const char *incomparable;
    struct finding *findings; /* none unless it is present on both sides */
    size_t finding_count;
    double weight;             /* orders the functions that have the same verdicts, largest first */
    bool worse, better, fails; /* in any finding */
};

/* A function or a selector that --fail-above could not check. */
struct gap {
    const char *name, *reason;
    bool fails;
};

struct comparison {
    const struct diff_request *request;
    const struct side *sides;
    struct measure *measures;
    struct compared_function *functions; /* failures, then worse, then better; then by time */
    char **warnings;                     /* sentences */
    struct gap *gaps;                    /* none without --fail-above */
    const char **uncalled; /* functions that were named, and that no run of either side called */
    size_t measure_count, function_count, warning_count, gap_count, uncalled_count;
    char *inlining_unknown; /* a sentence, or NULL */
    bool is_sampled;        /* its figures are sums of stack samples */
    bool took_turns;        /* the sides' runs were made over the same span of time */
    size_t failures;        /* findings and gaps */
    struct arena arena;
};

#define COMPARISON_WARN(comparison, ...)                                                           \
    ARRAY_PUSH((comparison)->warnings, (comparison)->warning_count, memory_asprintf(__VA_ARGS__))

/* Fails when an event or function that the request names is not there to compare. `comparison`
 * starts as {0}, is to be freed either way, and points into `sides` and `request`. */
int comparison_make(struct comparison *comparison, const struct side sides[SIDES],
                    const struct diff_request *request, struct error *err);
void comparison_free(struct comparison *comparison);

/* Whether each side has the runs that a verdict needs. */
bool comparison_has_enough_runs(const struct comparison *comparison);
