/* call: one measured call that has ended, on its way into the recording. */
#pragma once
#include "hwprof/format.h"

#include <stdbool.h>
#include <stddef.h>

struct call {
    struct hwp_node *node;
    hwp_ref node_ref;
    hwp_ref stack;
    uint64_t end_ticks, elapsed_ticks; /* on the clock */
    uint64_t wait_ticks;               /* between the polls of an async instance */
    uint32_t flags;                    /* hwp_call_flags */
    uint32_t missing;                  /* mask of events that were counted in part */
    bool on_cpu;                       /* counted whole, with no context switch */
    uint64_t value[HWP_MAX_EVENTS];    /* less the probe's overhead */
    /* For one of the slowest calls; NULL if they are not known. They take no bytes if empty. */
    const struct hwp_call_details *details;
    uint32_t details_bytes;
    uint32_t wait_count;
    const struct hwp_wait *waits; /* its longest waits, longest first */
    uint64_t goroutine;           /* Go's id, or 0 */
};

/* Zeroes all that follows `value`, for a caller that has no time to zero the whole call. */
static inline void call_clear_details(struct call *call)
{
    enum { START = offsetof(struct call, value) + sizeof call->value };
    __builtin_memset((char *)call + START, 0, sizeof *call - START);
}
