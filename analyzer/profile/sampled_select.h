/* sampled_select: finds the sampled functions that a user names. */
#pragma once
#include "analyzer/profile/samples.h"
#include "common/util/error.h"

/* Sets `selected[i]` for each of `functions` that `selectors` match, or whose whole name they are.
 * Fails when there is none, with a near miss if there is one. */
int sampled_select(struct sampled_function *const *functions, size_t count, const char *selectors,
                   bool *selected, struct error *err);

/* The plainest selector that names `function` and no other that was sampled. The caller frees it.
 */
char *sampled_selector(const struct samples *samples, const struct sampled_function *function);
