/* goroutine: the probe's record of one goroutine, with its open calls.
 *
 * Go never frees a g, and gives it to one goroutine after another. So records are found by g, in a
 * table that only grows. A record belongs to the thread that runs its goroutine; Go's scheduler
 * orders the handover. Records and calls together stay under GOROUTINES_BYTES_MAX. */
#pragma once
#include "preload/go/state.h"
#include "preload/probe/wait_log.h"

#include <stddef.h>

enum { GOROUTINES_BYTES_MAX = 512 << 20, GOROUTINE_CALLS_MAX = 1 << 20 };

enum go_call_flags {
    GO_CALL_FILLED = 1,   /* `start` is set for all events, here and in all calls below */
    GO_CALL_DORMANT = 2,  /* begun in a pause; counted only if it outlasts the pause */
    GO_CALL_FOLDED = 4,   /* its node is a folded one */
    GO_CALL_BANKED = 8,   /* its node shows its cost so far; see nodes.h */
    GO_CALL_SAMPLED = 16, /* under a budget, with `weight` above 1 */
    GO_CALL_VALUES = 32,  /* it has one of the goroutine's `values` */
};

/* An open call. Any flag sends its exit to the slow path. */
struct go_call {
    struct hwp_node *node; /* NULL in the bottom one, which is no call */
    struct function_state *function;
    struct thread *thread; /* whose `node` and `function` those are */
    uint64_t start_ticks;  /* the raw clock */
    uint32_t depth;        /* from the top of the stack to the return address */
    hwp_ref node_ref;
    uint32_t outermost; /* the offset of the nearest call, itself too, that is not recursive */
    uint16_t flags;
    uint16_t missing; /* with GO_CALL_FILLED: mask of partly counted events */
    uint32_t blocks;  /* with GO_CALL_FILLED: the goroutine's at the start */
    uint32_t weight;
    uint64_t start[]; /* always set for time and the `per_call` events */
};

struct goroutine_waits {
    struct hwp_wait park; /* the one that it is parked in; its `count` is 0 if there is none */
    struct wait_log log;
    struct hwp_wait logged[HWP_SLOW_WAITS];
    struct wait_mark marks[HWP_SLOW_WAITS];
};

/* Times are positions on the window's clock, which stands still in pauses and starts anew at a
 * reset. */
struct goroutine {
    uintptr_t g;
    struct goroutine *next; /* in its bucket */
    struct worker *worker;  /* that it is on or was last seen on; NULL once it is seen to leave */
    struct go_call *top, *calls;
    uint32_t calls_bytes;
    uint32_t generation;
    uint64_t position;       /* when `value` was brought up to date */
    uint64_t ready_position; /* when it became runnable; the thread that wakes it writes these */
    uint32_t ready_generation;
    uint32_t blocks; /* switches other than by the kernel's preemption of its thread */
    uint8_t state;   /* hwp_goroutine_state, while it is off its thread */
    uint8_t task;    /* HWP_GOROUTINE_SYSCALL or HWP_GOROUTINE_GC_ASSIST while in one, else 0 */
    bool lacks_position;
    uint32_t only_counted_depth; /* the least of an entry that opened no call, or 0 */
    uintptr_t preempted_at;      /* an address in a trampoline, or 0 */
    /* For the waits events; see waits.h. */
    struct goroutine_waits *waits; /* NULL until it has waited */
    uintptr_t lock;                /* the semaphore that it is acquiring, or 0 */
    int32_t last_descriptor;
    uint8_t park_kind, park_flags; /* as in hwp_wait */
    struct call_values *values;    /* the arguments of its open calls, innermost first */
    /* By event. CPU time is ticks off the CPU, and time running is ticks in other states. */
    uint64_t value[];
};

/* Once. Returns false when out of memory. */
bool goroutines_start(void);

/* NULL if it has no record. */
struct goroutine *goroutine_find(uintptr_t g);

/* NULL when there is no room for a new record. */
struct goroutine *goroutine_find_or_add(uintptr_t g);

/* Makes them if need be. NULL once half of the room for goroutines is used. */
struct goroutine_waits *goroutine_waits(struct goroutine *goroutine);

/* Makes room for a call above the top one. Calls may move. */
bool goroutine_reserve(struct goroutine *goroutine);

/* Lets other goroutines have the room of one that has ended, if it is much. */
void goroutine_trim(struct goroutine *goroutine);

static inline struct go_call *go_call_above(const struct go_call *call)
{
    return (struct go_call *)((char *)call + go_state.call_bytes);
}

static inline struct go_call *go_call_below(const struct go_call *call)
{
    return (struct go_call *)((char *)call - go_state.call_bytes);
}

static inline uint32_t goroutine_offset_of(const struct goroutine *goroutine,
                                           const struct go_call *call)
{
    return (uint32_t)((const char *)call - (const char *)goroutine->calls);
}

static inline struct go_call *goroutine_call_at(const struct goroutine *goroutine, uint32_t offset)
{
    return (struct go_call *)((char *)goroutine->calls + offset);
}

static inline bool goroutine_has_room(const struct goroutine *goroutine)
{
    return goroutine_offset_of(goroutine, go_call_above(goroutine->top)) < goroutine->calls_bytes;
}

static inline bool goroutine_has_calls(const struct goroutine *goroutine)
{
    return goroutine->top != goroutine->calls;
}

/* The scheduler's g0 and the signal handler's g have the id 0. */
static inline uint64_t go_id_of(uintptr_t g)
{
    return *(const uint64_t *)(g + go_state.layout.goid_offset);
}

/* How far `sp` lies below the top of a g's stack. */
static inline uint32_t go_depth_of(uintptr_t g, uintptr_t sp)
{
    return (uint32_t)(*(const uintptr_t *)(g + GO_G_STACK_HI) - sp);
}
