/* waits: tells what a goroutine waits for, for the waits events; see preload/probe/waits.h.
 *
 * In a system call a goroutine keeps its thread, and shares that thread's waits. Go makes those
 * calls without libc, so hooks in the package syscall announce them. When a goroutine parks, a hook
 * in the function that parks it notes why: a semaphore or a channel is a lock, a timer is a sleep,
 * and the netpoller is whatever the descriptor of the last system call is. The time from its
 * wake-up until it runs counts as the run queue. */
#pragma once
#include "preload/go/worker.h"
#include "preload/recording/event_set.h"

/* Hooks. `goroutine` has open calls; at the end of a system call it may be NULL. */
void go_waits_note_park(struct worker *worker, struct goroutine *goroutine);
void go_waits_begin_system_call(struct worker *worker, struct goroutine *goroutine);
void go_waits_end_system_call(struct worker *worker, struct goroutine *goroutine);

/* For a goroutine that arrives on a thread, after its time has been advanced. */
void go_waits_add(const struct event_set *events, struct goroutine *goroutine, uint64_t blocked,
                  uint64_t runnable);
