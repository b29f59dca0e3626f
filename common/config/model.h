/* model: the events of this particular CPU, by the names that libpfm4 gives them. */
#pragma once
#include "common/config/events.h"

/* NULL, or why libpfm4 cannot be loaded. The other functions then know no event. */
const char *model_why_absent(void);

/* Fills in what to count, or the reason and remedy when the event exists and its unit mask or
 * modifier is wrong. False when the CPU has no such event. */
bool model_find(const char *name, struct event_spec *spec);

/* Whether libpfm4 has a table of this CPU's own events. */
bool model_knows_cpu(void);

/* Whether any CPU that libpfm4 knows has an event of this name. */
bool model_is_event_name(const char *name);

/* Writes the name of this CPU's event of which `name` is likely a typo, if there is one. */
bool model_near_miss(const char *name, char near[EVENT_NAME_MAX]);
