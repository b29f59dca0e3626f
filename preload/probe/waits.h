/* waits: divides a thread's time off the CPU among the waits events. Safe in the probe.
 *
 * The kernel tells an ordinary user how long a thread was off the CPU, how much of that was on the
 * run queue, and how often it blocked. It does not tell why. So each system call that may wait has
 * a hook before it and a hook after it (common/patch/wait_points.h, preload/collect/wait_hooks.h),
 * and either takes a reading if the thread has been switched out. Between two readings, a thread
 * has then blocked either in one known system call, or outside all of them:
 *
 *     in a system call       its kind, by wait_kind.h
 *     in major page faults   the disk
 *     anywhere else          other
 *
 * window_gap does the division, for the thread itself and for a reader of a call that is still
 * open. A measured call needs no work of its own for this: the waits stand still while the thread
 * is on its CPU, as its context switches do. */
#pragma once
#include "preload/probe/wait_kind.h"
#include "preload/probe/wait_log.h"

struct thread;

struct thread_waits {
    struct wait_call call;        /* its rule is WAIT_NEVER outside a system call */
    struct wait_call interrupted; /* the one whose signal handler has made `call`; likewise */
    enum hwp_wait_kind kind; /* of the latest reading, or HWP_WAIT_KINDS if it has not blocked */
    bool is_in_page_faults;  /* likewise */
    uint64_t major_faults, switches; /* as of the thread's stored reading */
    uint64_t checked_ticks;          /* when a hook last found that no switch had happened */
    struct wait_log log;
};

/* Says in the meter's reading what the thread has blocked for since its stored reading. */
void waits_name_kind(struct thread *thread);

/* That reading has been stored, and `gap` added to the thread's values. */
void waits_advance(struct thread *thread, const uint64_t *gap);

/* Makes `call` the one that the thread is in, and tells those who read it from outside. */
void waits_enter_call(struct thread *thread, const struct wait_call *call);

/* That call has returned, so the thread is back in the one that a signal has interrupted, if any.
 */
void waits_return_from_call(struct thread *thread);

/* The thread is in no system call any more, as after a jump out of a signal handler. */
void waits_leave_calls(struct thread *thread);
