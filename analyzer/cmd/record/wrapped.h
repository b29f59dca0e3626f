/* wrapped: looks for an inlined function in the programs that a wrapper, such as cargo or a script,
 * goes on to run. Sampling from the start would disturb every run that has a wrapper. */
#pragma once
#include <stdint.h>

struct wrapped;

/* Watches the descendants of `root` from a thread of its own. That calls `found` once at most, with
 * the program and for how long it may have been running. Returns NULL if there is no thread. */
struct wrapped *wrapped_watch(const char *selectors, int root,
                              void (*found)(void *context, const char *program, uint64_t late_ns),
                              void *context);

/* Takes NULL too. */
void wrapped_end(struct wrapped *wrapped);
