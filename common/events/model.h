/* model: the events of this particular CPU, by the names that libpfm4 gives them. */
#pragma once
#include "common/events/events.h"

/* Fills in what to count, or the reason and remedy when the event exists and its unit mask or
 * modifier is wrong. False when the CPU has no such event. */
bool model_find(const char *name, struct event_spec *spec);

/* Writes the name of this CPU's that `name` is likely a slip for, if there is one. */
bool model_near_miss(const char *name, char near[EVENT_NAME_MAX]);
