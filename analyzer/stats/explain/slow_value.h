/* slow_value: a value of an argument that the slow calls have, and few others.
 *
 * Only a function's slowest few calls keep their arguments. How often a value occurs among all
 * calls is known from its row; see profile/by_value.h. */
#pragma once
#include "analyzer/stats/explain/causes.h"

struct slow_value {
    const struct profile_argument *argument; /* NULL when there is none */
    size_t calls, known_calls; /* slow calls that had the value, and that kept their arguments */
    double mean_ns;            /* of the former */
    double fraction;           /* of all calls that had it */
    bool is_upper_bound;       /* the fraction is: some calls have no row of their own */
};

/* Both groups of `tail` have calls, and `split` is theirs. */
struct slow_value slow_value_find(const struct profile *profile, const struct tail *tail,
                                  const struct split *split);
