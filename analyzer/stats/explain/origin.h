/* origin: where a function's slow calls come from, and where below it their time goes. */
#pragma once
#include "analyzer/stats/explain/slow_value.h"
#include "analyzer/symbolize/symbolize.h"

/* The measured callee that holds most of the gap. Figures are for one call of its caller. */
struct slow_callee {
    const struct profile_function *function; /* NULL when none does */
    double typical_ns, slow_ns;
    double typical_calls, slow_calls;
};

/* A measured caller, or a thread, that has most of the slow calls and few typical ones. */
struct concentration {
    const void *subject; /* NULL when there is none */
    size_t slow_calls;
    double typical_fraction;
};

/* The same for a caller that is not measured, from native stacks, which keep only sums. */
struct native_caller {
    const char *name; /* NULL when there is none; it belongs to the symbolizer */
    uint64_t calls;
    double mean_ns, others_mean_ns;
};

struct origin {
    struct slow_callee callee;
    struct concentration caller; /* a profile_function */
    struct concentration thread; /* a profile_thread */
    struct native_caller native;
    struct slow_value value;
    bool any;
};

struct origin origin_find(const struct profile *profile, const struct tail *tail,
                          const struct split *split, struct symbolizer *symbolizer);

/* The slowest call that has a stack and comes from `origin`, or NULL. */
const struct profile_call *origin_example(const struct origin *origin,
                                          const struct profile_function *function,
                                          struct symbolizer *symbolizer);
