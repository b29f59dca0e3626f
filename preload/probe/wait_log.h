/* wait_log: the longest waits of the calls that are open on one thread or goroutine, so that a call
 * that turns out to be slow can say which locks and files it waited for. Safe in the probe.
 *
 * A wait has the position at which it ended, on the clock of its calls' `start`. So the waits of
 * the innermost call are the last in the log, and they become its caller's when it ends. Each call
 * keeps its few longest, and a full log drops those of the outermost call. */
#pragma once
#include "hwprof/format_waits.h"
#include "preload/recording/call.h"

#include <stddef.h>

struct wait_mark {
    uint64_t position;
    uint64_t key; /* waits with the same one are added up */
};

struct wait_log {
    uint32_t count, capacity;
    struct hwp_wait *waits;
    struct wait_mark *marks;
};

/* For a wait that has ended at `position`, in the innermost call, which began at `start`. */
void wait_log_add(struct wait_log *log, const struct hwp_wait *wait, uint64_t position,
                  uint64_t start);

/* Lends the waits since `start` to a call that ends, until the log next changes. */
void wait_log_lend(struct wait_log *log, uint64_t start, struct call *call);

/* Once that call is recorded: passes its waits on to its caller, which began at `start`, if any. */
void wait_log_pass_on(struct wait_log *log, bool has_caller, uint64_t start);
