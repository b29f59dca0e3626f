/* bound: whether a value is exact, too low or too high, and the mark that every output gives it.
 *
 * Two things make a value a bound: what the measurement left out, which the metric or node records,
 * and the caveats of its function. These functions combine the two. Bounds combine with `|`. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/util/number.h"

#include <stdio.h>

enum bound {
    BOUND_EXACT = 0,
    BOUND_LOWER = 1,   /* the true figure is at least this */
    BOUND_UPPER = 2,   /* the true figure is at most this */
    BOUND_NEITHER = 3, /* it lacks something, and may also be too high */
};

static inline enum bound bound_of(bool lower, bool upper)
{
    return (lower ? BOUND_LOWER : BOUND_EXACT) | (upper ? BOUND_UPPER : BOUND_EXACT);
}

/* Why one of profile.uncalled `lacks_calls`. */
#define PROFILE_OPEN_IS_HIDDEN                                                                     \
    "a Go call that has been open since before the attach shows only when it returns"

/* The caveat for HWP_FUNCTION_MAY_END_IN_RAMP. */
#define PROFILE_MAY_END_IN_RAMP                                                                    \
    "it is inlined into the code that makes its frame, with an allocator of its own; "             \
    "calls that end before they first suspend are not counted"

/* Of a function's count of calls: in its row, on a thread or on a path. */
static inline enum bound bound_of_calls(const struct profile_function *function)
{
    return bound_of(function->caveats[PROFILE_INLINED] || function->caveats[PROFILE_BUDGET] ||
                        function->lacks_calls,
                    function->caveats[PROFILE_SHARED] || function->caveats[PROFILE_EARLY]);
}

static inline enum bound bound_of_measured_time(const struct profile_function *function)
{
    return bound_of(false, function->measured_for.upper_bound);
}

/* Whether a function that lacks calls has an estimate that may be many times too high, and so is no
 * lower bound: one with no interval, or with one that reaches down to 0. */
static inline bool estimate_is_rough(const struct profile_function *function,
                                     const struct profile_metric *metric)
{
    return (function->caveats[PROFILE_BUDGET] || function->caveats[PROFILE_INLINED]) &&
           metric->estimated && metric->total && !(metric->margin < (double)metric->total);
}

/* `metric` is in the function's row or in one of its thread rows. */
static inline enum bound bound_of_total(const struct profile_function *function,
                                        const struct profile_metric *metric)
{
    enum bound own = bound_of(metric->lower_bound, metric->upper_bound || metric->ended_late);
    return bound_of_calls(function) | own | bound_of(false, estimate_is_rough(function, metric));
}

static inline enum bound bound_of_self(const struct profile_function *function,
                                       const struct profile_metric *metric)
{
    return bound_of_total(function, metric) |
           bound_of(metric->self_lower_bound, metric->self_upper_bound);
}

static inline enum bound bound_of_node_total(const struct profile_node *node, size_t event)
{
    enum bound own = bound_of(node->lower_bound >> event & 1, node->upper_bound >> event & 1);
    bool is_rough = estimate_is_rough(node->function, &node->function->row.metrics[event]);
    return bound_of_calls(node->function) | own | bound_of(false, is_rough);
}

static inline enum bound bound_of_node_self(const struct profile_node *node, size_t event)
{
    return bound_of_node_total(node, event) |
           bound_of(node->self_lower_bound >> event & 1, node->self_upper_bound >> event & 1);
}

/* Of the value of one call that was measured whole. */
static inline enum bound bound_of_call_value(const struct profile_event *event)
{
    return bound_of(event->incomplete, false);
}

/* What its function adds to that. */
static inline enum bound bound_of_beginning(const struct profile_function *function, uint64_t value)
{
    return bound_of(false, function->caveats[PROFILE_EARLY] && value);
}

/* Whether single calls may include more than the function's own work. */
static inline bool calls_may_exceed(const struct profile_metric *metric)
{
    return metric->ended_late || metric->began_early;
}

/* Of the mean, the percentiles and the histogram of a row's ended calls. */
static inline enum bound bound_of_spread(const struct profile_metric *metric)
{
    return bound_of(metric->gaps & (PROFILE_GAP_UNSEEN | PROFILE_GAP_RESUMED),
                    calls_may_exceed(metric));
}

/* The bound of a difference or a quotient whose subtrahend or divisor has this bound. */
static inline enum bound bound_reversed(enum bound bound)
{
    return bound_of(bound & BOUND_UPPER, bound & BOUND_LOWER);
}

/* What goes before the figure: "", ">", "<" or "?". */
static inline const char *bound_mark(enum bound bound)
{
    return (const char *const[]){"", ">", "<", "?"}[bound];
}

/* For JSON, CSV and labels: "", "lower", "upper" or "neither". */
static inline const char *bound_name(enum bound bound)
{
    return (const char *const[]){"", "lower", "upper", "neither"}[bound];
}

/* For sentences: "", "at least ", "at most " or "perhaps ". */
static inline const char *bound_words(enum bound bound)
{
    return (const char *const[]){"", "at least ", "at most ", "perhaps "}[bound];
}

/* The bound to show on a value: at most 0 is exactly 0, and "<0" would read as negative. */
static inline enum bound bound_shown(enum bound bound, double value)
{
    return bound == BOUND_UPPER && value == 0 ? BOUND_EXACT : bound;
}

/* A formatted figure with its mark, such as ">1.23 ms". */
static inline struct number bound_marked(enum bound bound, struct number metric)
{
    struct number marked;
    snprintf(marked.text, sizeof marked.text, "%s%.46s", bound_mark(bound), metric.text);
    return marked;
}

/* "inlined", "shared", "budget" or "early". */
static inline const char *caveat_name(enum profile_caveat caveat)
{
    return (const char *const[PROFILE_CAVEAT_COUNT]){"inlined", "shared", "budget",
                                                     "early"}[caveat];
}

/* Whether the probe's `error` is over a tenth of a total or self, which is then marked `~`. */
static inline bool probe_error_matters(uint64_t value, uint64_t error)
{
    return error > value / 10;
}
