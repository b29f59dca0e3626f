/* frames: a thread's open calls, innermost on top. The caller has claimed the thread. Calls begin
 * and end at the thread's last reading. */
#pragma once
#include "preload/probe/thread.h"

enum { FRAMES_FIRST = 16, FRAMES_MAX = 1 << 18 };

struct stacks_origin;

/* Makes the frame above the top one ready, with a ticket. Frames may move. */
bool frames_reserve(struct thread *thread);

/* Begins a call in the frame above the top one, without yet showing it in its node. */
static inline struct frame *frames_push(struct thread *thread, const struct table_entry *path,
                                        uintptr_t caller_sp, enum entry_kind kind)
{
    struct meter *meter = &thread->meter;
    const struct entry_share *share = &meter->shares->entry[kind];
    struct frame *frame = thread->top + 1;
    frame->ticket->node = path->node_ref;
    frame->node = path->value;
    frame->cell = path->cell;
    frame->start_ticks = meter->record->raw[0];
    frame->caller_sp = caller_sp;
    frame->start[0] = meter->record->value[0];
    meter_deduct(meter, share->whole);
    FOR_EACH_BIT (e, sources.own)
        frame->start[e] = meter->record->value[e] + (uint64_t)share->inner[e];
    signal_fence();
    thread->top = frame;
    return frame;
}

/* Lets readers see the call as open. */
static inline void frames_show(const struct frame *frame)
{
    struct hwp_node *node = frame->node;
    FOR_EACH_BIT (e, sources.own)
        node->by_event[e].start = frame->start[e];
    node->calls++;
    __atomic_store_n(&node->start_time, frame->start[0], __ATOMIC_RELEASE);
}

/* Must come before the scheduler's values move: until then, open calls need no start of their own
 * for those. `missing` marks events that they will have only in part. */
void frames_fill(struct thread *thread, uint32_t missing);

/* After a reset, open calls begin again. */
void frames_restart(struct thread *thread);

/* Ends the top call. `origin` is NULL when its native stack cannot be taken. */
void frames_pop(struct thread *thread, uint32_t call_flags, const struct stacks_origin *origin);

/* Gives up the calls above `frame`, which have not returned. */
void frames_abandon_above(struct thread *thread, const struct frame *frame);

/* After a probe that never went on: ends a call that has lost its frame and still shows as open. */
void frames_mend(struct thread *thread);

/* Ends the calls on top that are in fact over. */
void frames_tidy(struct thread *thread);
