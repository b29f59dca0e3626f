/* calibrate: measures the probe's own overhead on each event.
 *
 * It measures an empty function on each path through the probe, with a private thread state, and
 * compares that with calling the function unpatched. The probe subtracts the results from every
 * call; see `struct overheads` in counters/counters.h. */
#pragma once
#include "preload/probe/state.h"

/* Fills in probe->counters->overheads and each event's overhead fields. Call it once, on the side
 * stack, on a thread that has made no measured call. */
void calibrate(struct probe *probe);

/* The typical one of some samples, which it sorts. Interrupts only add to a sample. For a count,
 * which can be exact, this takes the lower quartile. For time, whose steps are coarse, it takes the
 * mean of all but the top quarter. */
int64_t calibrate_typical(int64_t *values, unsigned count, bool is_time);
