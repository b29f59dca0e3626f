/* event_set: the events of one recording, and where the count of each comes from. It is fixed
 * before the first call is measured, but for the flags and reasons that mark an event as
 * incomplete. */
#pragma once
#include "common/config/events.h"

#include <stdbool.h>

struct source {
    const char *method;
    uint32_t flags; /* hwp_event_flags */
    uint8_t on_cpu; /* hwp_on_cpu_rule */
    uint64_t probe_inner, probe_outer, probe_noise;
    const char *reason, *remedy; /* with HWP_EVENT_INCOMPLETE */
};

struct event_set {
    struct event_list list; /* an event that turns out not to work gets its reason here */
    uint32_t count;
    /* Masks of the events that work. The `per_call` ones are read at each end of each call. */
    uint32_t available, per_call, perf, faults, software_counters, scheduler, goroutine_states;
    uint32_t per_call_count;
    uint32_t waits;               /* mask; they are among the `scheduler` events */
    uint8_t wait[HWP_WAIT_KINDS]; /* the event of each kind */
    uint32_t cpu, switches;       /* events, or 0 */
    uint32_t unproven;            /* mask; see event_marks.h */
    struct source of[HWP_MAX_EVENTS];
};

/* Sorts the configured events by source. Call it again when one has got a reason not to work. */
void event_set_sort(struct event_set *events);

#define FOR_EACH_BIT(bit, mask)                                                                    \
    for (uint32_t bit##_left = (mask), bit; /* NOLINT(bugprone-macro-parentheses): a name */       \
         bit##_left && ((bit) = (uint32_t)__builtin_ctz(bit##_left), 1);                           \
         bit##_left &= bit##_left - 1)
