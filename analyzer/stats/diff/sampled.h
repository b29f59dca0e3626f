/* sampled: compares two sets of runs by their stack samples.
 *
 * Samples know no calls, so a function's figure is its sum over a run, and 0 in a run that has no
 * sample of it. Each run's figure has a sampling error, which is the least spread that the test
 * assumes. With too few runs for a verdict, the interval is that of the sampling error alone. */
#pragma once
#include "analyzer/stats/diff/comparison.h"

/* Whether to compare samples: the request asks for them, or a side has nothing else. */
bool sampled_is_wanted(const struct side sides[SIDES], const struct diff_request *request);

/* Adds the measures, the functions with their findings, and the gaps. Nothing is judged yet. */
int sampled_compare(struct comparison *comparison, struct error *err);
