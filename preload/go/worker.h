/* worker: the probe's state for one of Go's worker threads, an m, with the stack that it runs on.
 *
 * A point may not use the goroutine's stack, and has no thread-local storage until it has a stack.
 * So it finds its worker by g.m. One thread uses an m at a time, but Go gives an m to other threads
 * after a cgo callback or a thread's end, so `thread` may change. Workers are never freed. */
#pragma once
#include "preload/go/goroutine.h"

enum { WORKER_STACK_BYTES = 64 << 10 };

/* The registers at a point. Floating-point arguments and results stay in theirs. */
struct go_registers {
    uintptr_t arguments[9]; /* or results: rax, rbx, rcx, rdi, rsi, r8, r9, r10, r11 */
    uintptr_t closure, frame, g;
    uintptr_t resume; /* the end of the point */
};

/* The window's clock under one control word. */
struct window_clock {
    uint64_t control;
    uint64_t origin; /* the ticks at position 0; in a pause, the position itself */
    bool is_known;
};

/* Its stack ends where it begins. */
struct worker {
    uintptr_t m;
    struct worker *next; /* in its bucket */
    uintptr_t sp;        /* the goroutine's while the worker is in the probe, else 0 */
    struct go_registers registers;

    uintptr_t g; /* of `goroutine`, or 0 */
    struct goroutine *goroutine;
    struct thread *thread;
    uint64_t slow_paths;               /* the fast path may run while the thread's count is this */
    const uint64_t *thread_slow_paths; /* that count, for the assembly */
    uint64_t inner_ticks, outer_ticks; /* of go_overheads */
    uintptr_t thread_pointer;          /* of `thread`, as is the next */
    struct thread *const *fast_thread;
    struct window_clock clock;
    bool owes_preemption, is_replaying; /* see signals.h */
    bool has_read; /* between go_begin_work and go_end_work: the slow path has begun */
    uint64_t offset[HWP_MAX_EVENTS]; /* from the thread's values to the goroutine's */
    uint64_t blocks;                 /* the thread's, as far as the goroutine has them */
    uint32_t partial_readings;       /* likewise */
    struct goroutine *left;          /* the last to leave, while `offset` is still its own */
};

/* NULL if the m has not been in the probe. */
struct worker *worker_find(uintptr_t m);

/* For the stub, which is on a spare stack since it has found no worker, or a busy one. Returns
 * whether to look again. If not, the point is passed over. */
bool worker_is_added(uintptr_t g, uintptr_t target);

static inline bool worker_stack_has(const struct worker *worker, uintptr_t sp)
{
    return (uintptr_t)worker - sp <= WORKER_STACK_BYTES;
}
