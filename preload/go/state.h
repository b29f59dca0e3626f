/* state: what go_start has worked out for the session. It does not change while a point may run. */
#pragma once
#include "common/patch/go_points.h"
#include "hwprof/format.h"

#include <stdbool.h>

/* What the probe adds to each event; see preload/counters/counters.h. */
struct go_overheads {
    uint64_t inner_ticks, outer_ticks;
    int64_t inner[HWP_MAX_EVENTS], whole[HWP_MAX_EVENTS]; /* of perf events */
};

struct go_state {
    uint32_t call_bytes; /* of a go_call */
    bool has_fast_path, has_assembly_path;
    uint32_t event_count; /* values in a goroutine and in a go_call */
    uint32_t lasting;     /* mask of events that stand still during an on-CPU call */
    uint32_t state_events[HWP_GOROUTINE_STATES]; /* the event of each state, or 0 */
    bool follows_scheduler;                      /* a hook sees each goroutine leave its thread */
    bool tells_runnable;              /* an event needs the time at which a goroutine is woken */
    struct go_overheads overheads[2]; /* by perf.user_reads */
    struct go_layout layout;
};

extern struct go_state go_state;
