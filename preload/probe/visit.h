/* visit: a stretch of the probe off its common path. It reads the counters as it arrives and again
 * as it departs, and what lies between is charged to no call, however long it takes. Commands take
 * effect as it arrives. The caller has claimed the thread. */
#pragma once
#include "preload/probe/thread.h"

/* Moves the thread's values on to now, less `share_ticks`. */
void visit_arrive(struct thread *thread, uint64_t share_ticks);

/* Likewise, when meter_read has been called and the clock read as `now`. */
void visit_arrive_read(struct thread *thread, uint64_t now, uint64_t share_ticks);

/* After a command that the thread has given during a visit. Its own readings on either side are
 * better than the mark. */
void visit_obey_own_command(struct thread *thread);

void visit_depart(struct thread *thread);

/* Leaves the time since visit_depart out too. */
void visit_linger(struct thread *thread);

static inline bool visit_is_paused(const struct thread *thread)
{
    return thread->meter.record->control & HWP_CONTROL_PAUSED;
}
