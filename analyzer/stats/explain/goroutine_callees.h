/* goroutine_callees: finds the callees of the calls that were drawn from Go functions.
 *
 * A goroutine's records lie in the chunks of every thread that it ran on, so a callee's may come
 * after its caller's. They are matched in a second pass, by goroutine and time. */
#pragma once
#include "analyzer/stats/explain/tail.h"

/* Does nothing unless a tail is of a Go function. */
int goroutine_callees_find(const struct profile *profile, struct tail *tails, size_t count,
                           struct error *err);
