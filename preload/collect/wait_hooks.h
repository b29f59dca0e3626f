/* wait_hooks: what runs just before and just after a system call that may wait; see
 * preload/probe/waits.h. Safe in the probe. A call that does not block costs a few stores, and
 * where perf events are refused also a getrusage. */
#pragma once
#include "preload/probe/hook.h"
#include "preload/probe/thread.h"
#include "preload/unwind/walk.h"

/* Ends with a hook that has no symbol. */
extern const struct hook hooks_of_waits[];

void wait_hooks_begin(long number, const long args[WAIT_ARGUMENTS]);

/* For a thread that was in the system call already when its hooks were installed. */
void wait_hooks_begin_late(long number, const long args[WAIT_ARGUMENTS], uintptr_t sp);

/* The calling thread, unclaimed, if it is in a system call that wait_hooks_begin has seen; or NULL.
 */
struct thread *wait_hooks_waiting_thread(void);

/* For that thread, once it is claimed and its call has returned. Takes a reading if it has been
 * switched out. If it has blocked, `keep` gets the wait, without a node, while the work is still
 * charged to no call. */
void wait_hooks_end(struct thread *thread, const struct walk_origin *origin,
                    void (*keep)(void *context, struct hwp_wait *wait), void *context);

/* Gives a wait the innermost frames of a stack. It uses the scratch room after the first wait. */
void wait_hooks_take_stack(const struct thread *thread, struct hwp_wait *wait,
                           const struct walk_origin *origin);
