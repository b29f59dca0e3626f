/* slow_calls: the slowest calls of one function on one thread. Only that thread may use them. Safe
 * in the probe.
 *
 * A reader that takes a window wants that window's slowest calls, however fast they are beside
 * earlier ones. So it sets a *mark*, and the calls that follow compete only among themselves. The
 * calls of the last two periods between marks are kept apart, so two windows may overlap. Of all
 * earlier periods together, only the slowest stay. */
#pragma once
#include "hwprof/format_calls.h"
#include "preload/recording/call.h"
#include "preload/recording/recording.h"

/* Starts as zeros. */
struct slow_calls {
    uint64_t threshold; /* what a call must exceed to be among them; 0 while any is */
    struct kept_call *first;
};

static inline bool slow_calls_take(const struct slow_calls *calls, const struct call *call)
{
    return (!calls->threshold || call->value[0] > calls->threshold) && !(call->missing & 1);
}

/* For a call that slow_calls_take takes. `list` is the head of the list in the recording. */
void slow_calls_add(struct slow_calls *calls, struct recording *recording, hwp_ref *list,
                    const struct call *call);

void slow_calls_mark(struct slow_calls *calls);
void slow_calls_clear(struct slow_calls *calls);
