/* figures: keeps a goroutine's values of the events, as it moves between threads.
 *
 * While a goroutine is *on* a worker, its values are the thread's plus the worker's offsets. So all
 * that a thread does about overhead, pauses and context switches holds for it too. When it arrives
 * on a worker, the time that it was away is added to its time, to its time off the CPU and to its
 * state's event, and it has one more context switch.
 *
 * The scheduler's hooks say when it leaves. With time as the only event there are none, and a
 * goroutine is found to have moved at its next point.
 *
 * The caller has claimed the thread. Nothing here reads a counter. */
#pragma once
#include "preload/go/worker.h"
#include "preload/probe/thread.h"
#include "preload/recording/call.h"

static inline const struct go_overheads *go_overheads_of(const struct thread *thread)
{
    return &go_state.overheads[thread->meter.perf.user_reads];
}

static inline bool figures_is_on(const struct worker *worker, const struct thread *thread,
                                 uintptr_t g)
{
    return worker->g == g && worker->thread == thread && worker->goroutine->worker == worker;
}

/* Puts the goroutine on the worker, at the thread's last reading. With no open calls, that reading
 * may be old. */
void figures_arrive(struct worker *worker, struct thread *thread, struct goroutine *goroutine);

/* Takes the worker's goroutine off it. Its values are up to date. */
void figures_leave(struct worker *worker, enum hwp_goroutine_state state);

/* Undoes figures_leave, for a goroutine that has only been marked as waiting while its thread
 * worked for it. Does nothing if another has arrived since. */
void figures_stay(struct worker *worker, struct goroutine *goroutine);

/* For a goroutine that is off its thread. Any thread may call it, unclaimed. */
void figures_make_runnable(struct worker *worker, struct goroutine *goroutine);

/* Brings the values of the worker's goroutine up to the thread's last reading. Call it before and
 * after each reading that may apply a command. */
void figures_update(struct worker *worker);

/* After the last reading of a point: lets the fast path go on from there, if it may. */
void figures_arm(struct worker *worker);

/* What an open call has cost up to the moment at which its goroutine had these values. */
void figures_of_call(const struct thread *thread, const struct go_call *open,
                     const uint64_t *values, uint64_t *cost);

/* Computes the values of a call that ends at the thread's last reading. */
void figures_measure(const struct worker *worker, const struct go_call *open, struct call *call);

/* Gives every open call its start values for all events, and marks `missing` as partly counted. */
void figures_fill(struct goroutine *goroutine, uint32_t missing);
