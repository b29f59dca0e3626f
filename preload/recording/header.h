/* header: who made the recording, when, and of which events. Only aside. */
#pragma once
#include <stdbool.h>

/* Keeps the command line and the selectors, which the host may overwrite. */
void header_remember(char **argv, const char *selector_text);

/* Fills in the header of a fresh arena. */
void header_write(bool paused);

/* Brings the clock's rate and the events up to date with counters/sources.h. */
void header_describe_events(void);
