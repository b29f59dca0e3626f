/* perf_refusal: why a perf event does not work, and what would make it. */
#pragma once
#include "common/events/events.h"

/* Fills in the event's reason and remedy. `error` is perf_event_open's, or -EBUSY for an event that
 * never got on the PMU, or -ENODATA for one that stayed 0. Only aside. */
void perf_refusal_explain(struct event_spec *spec, int error, bool is_hardware);
