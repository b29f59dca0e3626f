/* software_counters: events that the library counts itself, such as allocations and bytes read.
 *
 * The folder collect/ holds what is recorded besides a measured call's time and its kernel
 * counters:
 *
 *     heap.c, io.c      hooks on the allocator's and libc's functions, which count those events
 *     heap_balance.c    notices allocations that no hook has seen
 *     live_heap.c       samples the blocks that heap.c sees, and follows them to their frees
 *     regions.c         stretches of code that the program names itself
 *     stacks.c          the native stacks of measured calls
 *
 * A hook adds to a counter of the calling thread. The probe reads that counter at a call's entry
 * and exit, as it reads a hardware counter, so a hook need not know which calls are open. An event
 * whose hooks are known to miss something is marked as a lower bound.
 *
 * All of it may run inside the allocator or a signal handler, so all of it is safe in the probe. */
#pragma once
#include "preload/probe/fork_guard.h"
#include "preload/probe/hook.h"
#include "preload/probe/tls.h"

#define HOOK_HEAP_REMEDY                                                                           \
    "build with the default allocator, or with one that keeps its symbols and is compiled apart "  \
    "from the program, without link-time optimization"

/* Masks of hwp_software_counter values. */
enum {
    HOOK_ALLOCATIONS = 1 << HWP_COUNTER_ALLOCS | 1 << HWP_COUNTER_ALLOC_BYTES,
    HOOK_FREES = 1 << HWP_COUNTER_FREES,
    HOOK_HEAP = HOOK_ALLOCATIONS | HOOK_FREES,
};

enum { HOOKS_OF_HEAP_MAX = 320 };

/* Each array ends with a hook that has no symbol. */
extern const struct hook hooks_of_heap[], hooks_of_io[];

/* The mask of the session's events that count any of `software_counters`. */
uint32_t events_counting(uint32_t software_counters);

/* Whether the session needs the hooks that feed `software_counters`. The live heap and any one heap
 * event need all of the heap's hooks, to compare allocations with frees. */
bool software_counters_are_wanted(uint32_t software_counters);

/* Marks the events that count `software_counters` as lower bounds, in this process and its forks.
 * An event keeps its first reason. Neither text is copied. */
void software_counters_mark_events(uint32_t software_counters, const char *reason,
                                   const char *remedy);

/* Marks those events, and also the live heap if it relies on `software_counters`. */
void software_counters_mark_incomplete(uint32_t software_counters, const char *reason,
                                       const char *remedy);

/* The calling thread's software counters, or NULL. After a fork by a raw system call, the
 * thread-local pointer still leads into the parent's recording, so it is not used. */
static inline uint64_t *thread_software_counters(void)
{
    return fork_guard_phase() >= PHASE_IDLE ? tls.software_counters : NULL;
}
