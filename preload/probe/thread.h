/* thread: the probe's state for one thread of the host. Safe in the probe.
 *
 * A thread changes its state between thread_claim and thread_release. The claim is a re-entry
 * guard, not a lock: a signal handler that finds the thread claimed counts its calls without
 * measuring them. Other threads touch only a frame's `sp` (late_returns.h) and `life`. */
#pragma once
#include "preload/counters/meter.h"
#include "preload/probe/argument_values.h"
#include "preload/probe/fast_asm.h"
#include "preload/probe/state.h"
#include "preload/probe/table.h"
#include "preload/probe/tls.h"
#include "preload/probe/waits.h"
#include "preload/recording/ring.h"

/* Which path an unclaimed thread's next call takes. Any larger value means that the thread is
 * claimed, and is the stack pointer of the probe that claimed it. */
enum thread_state { THREAD_FAST_ASM = 1, THREAD_FAST_C, THREAD_PAUSED, THREAD_CLOSED };

enum frame_flags {
    FRAME_FILLED = 1,          /* `start` is set for all events, here and in all frames below */
    FRAME_INNER = 2,           /* its node publishes another call as the open one */
    FRAME_REGION = 4,          /* a region of hwprof.h, which has its caller's `sp` */
    FRAME_DORMANT = 8,         /* begun in a pause; counted only if it outlasts the pause */
    FRAME_OVERDUE = 16,        /* a region that was ended while a later call was open */
    FRAME_SPECIAL = 32,        /* `weight` and `unwinding` are set */
    FRAME_FOLDED = 64,         /* its node is a folded one */
    FRAME_ABOVE_OVERDUE = 128, /* the frame below is overdue */
    FRAME_TAIL = 256,    /* reached by a tail call from the frame below, and returns with it */
    FRAME_POLL = 512,    /* a poll of an async function or a coroutine: `poll` is set */
    FRAME_WORD = 1024,   /* `word` is set; see call_details.h */
    FRAME_VALUES = 2048, /* `values` is set */
};

/* See polls.h. */
struct poll {
    struct site *site;
    struct instance *instance; /* NULL while it has no record */
    uintptr_t address;         /* of the future or the coroutine's frame; 0 while unknown */
    struct instance *regions;  /* those of its instance that span an await */
    uint32_t generation;
    uint32_t ring_fill; /* at its start, to tell whether callees have ended in it */
    uint16_t missing;   /* mask of events that an instance with no record lacks in part */
    uint16_t serial;    /* among its instance's polls */
    bool is_uncounted;  /* its instance began in a pause */
    bool awaits_callee; /* a measured callee has suspended in it */
};

/* An open call on the shadow stack. The call does not need its frame in order to return. Any flag
 * sends its exit to the slow path. */
struct frame {
    struct hwp_node *node; /* NULL in the bottom frame, which is no call */
    struct function_state *function;
    uintptr_t sp; /* arch_call_sp; 0 once another thread has ended the call */
    uintptr_t return_address;
    uint64_t start_ticks; /* the raw clock */
    hwp_ref node_ref;
    uint32_t flags;
    uint64_t start[HWP_MAX_EVENTS]; /* always set for time and the `per_call` events */
    uint64_t blocks;                /* with FRAME_FILLED: thread->blocks at the start */
    uint32_t missing;               /* with FRAME_FILLED: mask of partly counted events */
    uint32_t weight;
    struct tls_unwinding unwinding; /* a pending exception, restored when the call ends */
    union {
        struct poll poll;
        uintptr_t region_sp; /* with FRAME_REGION: the stack pointer where it began */
        uint64_t word;       /* the call's one integer argument */
        struct call_values *values;
    };
} __attribute__((aligned(64)));

/* The suspended calls, in a hash table by stack pointer; see fibers.h. */
struct fibers {
    struct suspended_call **buckets; /* NULL until a call has been suspended */
    struct suspended_call *spare;
    uint32_t count, sweep_at;
};

/* See budget.h. */
struct budget {
    struct budget_clocks {
        uint64_t elapsed, busy, in_probe; /* in ticks */
    } start;                              /* of the epoch */
    uint64_t step_ticks;
    uint32_t epoch, start_step;
    uint32_t calls, measured; /* how many may be measured in this epoch, and how many were */
    uint32_t previous_functions, functions; /* those in use in the last epoch, and in this one */
    uint64_t skipped;           /* calls, as far as this epoch's measured calls have told */
    uint64_t debt_ns;           /* see budget_excess.h */
    struct noted_count *counts; /* by skip counter; NULL until they are needed */
    bool has_counts;            /* those were noted at the end of the last epoch */
};

struct thread {
    uintptr_t state;
    struct frame *top;
    struct table paths; /* the fast path's cache: (site, caller's node, return address) */
    struct frame *frames_end;
    struct ring_writer ring;
    struct fast_asm fast_asm;
    struct meter meter;
    const struct event_set *events;
    struct recording *recording;
    struct probe *probe;
    uint32_t stack_countdown; /* calls until one has its native stack taken */

    uintptr_t idle_state; /* `state` when the thread is not claimed */
    struct frame *frames;
    struct table paused_paths; /* as `paths`, for calls that begin in a pause */
    struct table functions;    /* (site) to function_state */
    struct table nodes;        /* (function_state, caller's node or function_state, if folded) */
    struct table stacks;       /* (node, hash) to hwp_stack */
    struct function_state *spare_function;
    struct hwp_skip_counter *skip_counters;
    struct fibers fibers;
    struct budget budget;
    uint64_t blocks; /* voluntary context switches, as of the last reading */
    uint64_t random;
    uint32_t partial_events;   /* mask of events that were ever partly counted */
    uint32_t partial_readings; /* how many readings found a partly counted event */
    uint64_t slow_paths;       /* how often slow_path_begin has run */
    struct instance *spare_instances;
    uint32_t spare_instance_count;
    uint32_t checked_reads; /* how often the kernel was asked if a coroutine's frame is mapped */
    struct ended_coroutine {
        uintptr_t address;
        struct site *site;
    } ended_coroutine; /* the latest to end on this thread */
    struct last_instance {
        uint64_t end_ticks, overhead_ticks;
    } last_instance; /* recording it took that long, which comes off the next interval */
    struct spare_values spare_values;
    struct hwp_call_details *details; /* room to put those of a slow call together */
    struct callee_work *callee_work;  /* see callees.h */
    uint32_t baseline_count;
    void *side_stack_end;
    struct thread_waits waits;
    char *wait_scratch;   /* WAIT_SCRATCH_BYTES, for a moment while the thread is claimed */
    bool runs_goroutines; /* so calls may be open that have no frame */
    bool is_calibration;  /* it serves calibration, and is in no list */

    struct thread *next;
    uint32_t life; /* thread_life */
    uint32_t tid;  /* as in the recording, where another process could change it */
};

/* Whoever changes `life` from LIFE_LIVE to LIFE_LOCKED may use the thread's descriptors. */
enum thread_life { LIFE_LIVE, LIFE_LOCKED, LIFE_ENDED };

/* Creates the calling thread's state, and claims it. Returns NULL if the thread has ended or there
 * is no room. */
struct thread *thread_adopt(struct probe *probe);

/* Creates a thread state with its own counters that no reader of the recording sees. */
struct thread *thread_open_for_calibration(struct probe *probe, const uint64_t *control,
                                           bool may_map);

bool thread_lock_counters(struct thread *thread);
void thread_unlock_counters(struct thread *thread);

/* The calling thread is ending. */
void thread_end(void);

/* Ends the open calls and frees the counters of a thread whose counters the caller has locked. */
void thread_retire(struct thread *thread);

/* For the child of a fork. thread_detach maps blank pages over the perf pages, which a fork does
 * not inherit, so that a probe that the fork interrupted does not fault. threads_disown closes the
 * parent's perf descriptors. */
void thread_detach(struct thread *thread);
void threads_disown(const struct probe *parent);

static inline bool thread_is_busy(const struct thread *thread)
{
    return thread->state > THREAD_CLOSED;
}

static inline bool thread_has_open_calls(const struct thread *thread)
{
    return thread->top > thread->frames || thread->runs_goroutines;
}

static inline void thread_claim(struct thread *thread)
{
    thread->state = (uintptr_t)__builtin_frame_address(0);
    signal_fence();
}

static inline void thread_release(struct thread *thread)
{
    signal_fence();
    thread->state = thread->idle_state;
}

/* Whether to take this call's native stack. If not, it decrements the countdown. */
static inline bool thread_stack_is_due(struct thread *thread, uint64_t time_ticks)
{
    const struct settings *settings = &thread->recording->settings;
    if (likely(!settings->stacks_one_in) || thread->is_calibration ||
        (settings->stacks_slower_ns && time_ticks <= clock_ticks(settings->stacks_slower_ns)))
        return false;
    return !thread->stack_countdown || !thread->stack_countdown--;
}

static inline uint64_t thread_random(struct thread *thread)
{
    thread->random = thread->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return thread->random >> 32;
}

/* Maps now the private memory that later calls are likely to need, since a seccomp filter is about
 * to forbid that. The thread is claimed. */
void thread_reserve(struct thread *thread);
