/* tail_parts: finds all the measured calls below the calls that were drawn into a tail.
 *
 * It takes a second pass over the ring, and matches records by thread or goroutine, and by time. A
 * goroutine's records lie in the chunks of every thread that it ran on, so a callee's may come
 * after its caller's, and this also fills in the `callees` of Go functions. */
#pragma once
#include "analyzer/stats/explain/tail.h"

int tail_parts_find(const struct profile *profile, struct tail *tails, size_t count,
                    struct error *err);
