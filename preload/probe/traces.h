/* traces: which calls have their native stack taken, and the totals by stack. The caller has
 * claimed the thread. */
#pragma once
#include "preload/config.h"
#include "preload/probe/thread.h"
#include "preload/stacks/stacks.h"

static inline bool traces_is_too_quick(uint64_t time_ticks)
{
    return config.settings.stacks_slower_ns &&
           time_ticks <= clock_ticks(config.settings.stacks_slower_ns);
}

/* Counts a call down, and returns true, unless it needs traces_note. */
static inline bool traces_can_skip(struct thread *thread, uint64_t time_ticks)
{
    if (likely(!config.settings.stacks_one_in) || thread->is_trial ||
        traces_is_too_quick(time_ticks))
        return true;
    return thread->stack_countdown && thread->stack_countdown--;
}

/* Takes the stack of a call that has ended, if it is due, and sets call->stack. */
void traces_note(struct thread *thread, struct call *call, const struct stacks_origin *origin);
