/* budget: chooses which calls are measured under HWPROF_BUDGET. The caller has claimed the thread.
 *
 * A thread's CPU time is divided into epochs. The time that the slow path took in the last one says
 * how many calls the next can pay for, and each function gets an equal quota of
 * those. A function that is called more often gets a weight w, and each of its calls is
 * measured with probability 1/w. The number of calls to skip before the next measured one is drawn
 * in advance and kept in the function's skip counter, which its entry stub counts down.
 *
 * budget_excess.h takes over where even that costs too much. */
#pragma once
#include "preload/probe/call_tree.h"
#include "preload/probe/fork_guard.h"

/* A mostly idle thread has the budget of one that is busy for this part of the time. */
enum { BUDGET_IDLE_SLOWDOWN = 10 };

static inline uint64_t budget_share_ns(const struct recording *recording, uint64_t cpu_ns)
{
    return cpu_ns / 1000 * recording->settings.budget_ppm / 1000;
}

/* NULL for a function that is never sampled. */
static inline struct hwp_skip_counter *budget_skip_counter(const struct thread *thread,
                                                           const struct function_state *function)
{
    struct hwp_skip_counter *skip_counters = thread->skip_counters;
    return skip_counters && function->site->skip_index >= 0
               ? &skip_counters[function->site->skip_index]
               : NULL;
}

/* Counts the skip counter down, for an entry stub that does not do so itself. Returns whether the
 * call is skipped. The thread need not be claimed. */
static inline bool budget_skips(const struct site *site)
{
    struct hwp_skip_counter *counter =
        site->skip_index < 0 ? NULL : &tls.skip_counters[site->skip_index];
    if (!counter || counter->left <= 0 || fork_guard_phase() < PHASE_MEASURING)
        return false;
    counter->left--;
    __atomic_fetch_add(&counter->calls, 1, __ATOMIC_RELAXED);
    return true;
}

/* For a call that was not skipped. Returns its weight, or 0 if it is only to be counted. */
uint32_t budget_begin_call(struct thread *thread, struct function_state *function);

/* Call it when a call that got a weight ends or is suspended. */
void budget_end_call(struct thread *thread, struct function_state *function);

/* Tells how long a call that got a weight has taken. */
void budget_note_length(struct function_state *function, uint64_t ticks);

/* Call it when a suspended call that got a weight is resumed. */
void budget_resume_call(struct thread *thread, struct function_state *function);
