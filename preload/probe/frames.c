#include "preload/probe/frames.h"

#include "preload/os/memory.h"
#include "preload/probe/budget.h"
#include "preload/probe/call_details.h"
#include "preload/probe/callees.h"
#include "preload/probe/late_returns.h"
#include "preload/probe/polls.h"

#include <string.h>
#include <sys/param.h>

/* The old frames stay mapped, since another thread may be searching them; see late_returns.h. */
static bool grow(struct thread *thread)
{
    struct frame *old = thread->frames;
    size_t capacity = (size_t)(thread->frames_end - old), depth = (size_t)(thread->top - old);
    struct frame *larger = capacity < FRAMES_MAX ? memory_map(4 * capacity * sizeof *old) : NULL;
    if (!larger)
        return false;
    memcpy(larger, old, (depth + 1) * sizeof *old);
    for (size_t i = 1; i <= depth; i++)
        larger[i].sp = __atomic_exchange_n(&old[i].sp, 0, __ATOMIC_ACQ_REL);
    __atomic_store_n(&thread->top, larger + depth, __ATOMIC_RELEASE);
    thread->frames = larger;
    thread->frames_end = larger + 4 * capacity;
    return true;
}

bool frames_reserve(struct thread *thread)
{
    return thread->top + 1 != thread->frames_end || grow(thread);
}

void frames_reserve_depth(struct thread *thread, size_t depth)
{
    while ((size_t)(thread->frames_end - thread->frames) < depth && grow(thread))
        continue;
}

static bool is_published(const struct frame *frame)
{
    return !(frame->flags & (FRAME_INNER | FRAME_DORMANT)) && frame->node->start_time;
}

static void publish_starts(const struct thread *thread, const struct frame *frame)
{
    FOR_EACH_BIT (e, thread->events->available)
        frame->node->by_event[e].start = frame->start[e];
    frame->node->open_missing = frame->missing;
    __atomic_store_n(&frame->node->filled_time, frame->start[0], __ATOMIC_RELEASE);
}

static bool publishes_another_call(const struct hwp_node *node)
{
    return node->start_time && node->start_time != HWP_START_PAUSED;
}

void frames_publish_again(const struct thread *thread, struct frame *frame)
{
    frame->flags &= ~(uint32_t)FRAME_INNER;
    if (publishes_another_call(frame->node)) {
        frame->flags |= FRAME_INNER;
        __atomic_fetch_add(&frame->node->inner_open, 1, __ATOMIC_RELAXED);
        return;
    }
    publish_starts(thread, frame);
    __atomic_store_n(&frame->node->start_time, frame->start[0], __ATOMIC_RELEASE);
}

void frames_count(const struct thread *thread, struct frame *frame)
{
    if (!(frame->flags & FRAME_FILLED) && !publishes_another_call(frame->node)) {
        frames_publish(thread, frame);
        return;
    }
    frame->node->calls++;
    frames_publish_again(thread, frame);
}

void frames_wake(struct thread *thread, uint64_t ticks)
{
    for (struct frame *frame = thread->frames + 1; frame <= thread->top; frame++)
        if (frame->flags & FRAME_DORMANT && frame->sp) {
            frame->flags &= ~(uint32_t)FRAME_DORMANT;
            frame->start_ticks = ticks;
            frames_count(thread, frame);
        }
}

static void fill(const struct thread *thread, struct frame *frame)
{
    FOR_EACH_BIT (e, thread->events->scheduler)
        frame->start[e] = thread->meter.stored->value[e];
    frame->blocks = thread->blocks;
    frame->missing = 0;
    frame->flags |= FRAME_FILLED;
    if (is_published(frame))
        publish_starts(thread, frame);
}

void frames_fill(struct thread *thread, uint32_t missing)
{
    for (struct frame *frame = thread->top; frame > thread->frames; frame--) {
        if (!(frame->flags & FRAME_FILLED))
            fill(thread, frame);
        else if (!(missing & ~frame->missing))
            break;
        frame->missing |= missing;
        if (is_published(frame))
            frame->node->open_missing = frame->missing;
    }
}

void frames_restart(struct thread *thread)
{
    const struct hwp_thread *stored = thread->meter.stored;
    for (struct frame *frame = thread->top; frame > thread->frames; frame--) {
        memcpy(frame->start, stored->value, sizeof frame->start);
        if (is_published(frame))
            frame->node->start_time = frame->start[0];
        fill(thread, frame);
    }
}

void frames_measure(const struct thread *thread, const struct frame *frame, struct call *call)
{
    const struct hwp_thread *stored = thread->meter.stored;
    *call = (struct call){frame->node, frame->node_ref, .end_ticks = stored->raw[0]};
    bool filled = frame->flags & FRAME_FILLED;
    FOR_EACH_BIT (e, filled ? thread->events->available : thread->events->per_call | 1)
        call->value[e] = distance(frame->start[e], stored->value[e]);
    call->missing = filled ? frame->missing : 0;
    call->on_cpu = !call->missing;
    FOR_EACH_BIT (e, thread->events->scheduler)
        call->on_cpu &= !call->value[e];
    /* Go's scheduler does not know what C code waits for. */
    call->missing |= call->on_cpu ? 0 : thread->events->goroutine_states;
    FOR_EACH_BIT (e, call->on_cpu ? thread->events->goroutine_states : 0)
        call->value[e] = thread->events->of[e].on_cpu == HWP_ON_CPU_AS_TIME ? call->value[0] : 0;
    if (thread->events->switches && call->value[thread->events->switches] &&
        frame->blocks == thread->blocks)
        call->flags |= HWP_CALL_PREEMPTED;
    if (thread->events->cpu)
        call->value[thread->events->cpu] =
            distance(call->value[thread->events->cpu], call->value[0]);
    call->elapsed_ticks = MAX(distance(frame->start_ticks, call->end_ticks), call->value[0]);
}

bool frames_withdraw(struct thread *thread)
{
    struct frame *frame = thread->top;
    struct hwp_node *node = frame->node;
    /* In this order, frames_repair can finish the job if a signal handler never returns here. */
    thread->top--;
    signal_fence();
    bool is_ours = __atomic_exchange_n(&frame->sp, 0, __ATOMIC_ACQ_REL);
    if (frame->flags & FRAME_FOLDED)
        frame->function->folded_open--;
    if (frame->flags & FRAME_SPECIAL && frame->weight)
        budget_end_call(thread, frame->function);
    if (!is_ours) {
        call_details_release(thread, frame);
        return false;
    }
    if (frame->flags & FRAME_INNER)
        __atomic_fetch_sub(&node->inner_open, 1, __ATOMIC_RELAXED);
    else if (!(frame->flags & FRAME_DORMANT) || node->start_time == HWP_START_PAUSED)
        node->start_time = node->filled_time = 0;
    return true;
}

void frames_record(struct thread *thread, const struct frame *frame, struct call *call,
                   const struct walk_origin *origin)
{
    if (frame->flags & FRAME_POLL) {
        polls_end(thread, frame, call, origin);
        return;
    }
    if (frame->flags & FRAME_DORMANT) {
        call_details_release(thread, frame);
        return;
    }
    if (origin && thread_stack_is_due(thread, call->value[0]))
        thread->probe->take_stack(thread, call, origin);
    call->node->unwound += (call->flags & HWP_CALL_UNWOUND) != 0;
    if (thread->is_calibration) { /* calibration needs only the sums */
        FOR_EACH_BIT (e, thread->events->available)
            call->node->by_event[e].total += call->value[e];
        return;
    }
    call_details_add_frame(thread, frame, call);
    call_details_release(thread, frame);
    stats_add(&frame->function->stats, call);
    if (frame->flags & FRAME_SPECIAL && frame->weight)
        budget_note_length(frame->function, call->value[0]);
    if (frame->flags & FRAME_SPECIAL && frame->weight > 1)
        stats_add_sample(&frame->function->stats, call, frame->weight);
    const struct hwp_chunk *chunk = thread->ring.chunk;
    ring_add(&thread->ring, call);
    if (thread->ring.chunk != chunk)
        callees_note_new_chunk(thread);
}

void frames_pop(struct thread *thread, uint32_t call_flags, const struct walk_origin *origin)
{
    const struct frame *frame = thread->top;
    struct call call;
    frames_measure(thread, frame, &call);
    call.flags |= call_flags;
    struct wait_log *log = &thread->waits.log;
    if (log->count)
        wait_log_lend(log, frame->start[0], &call);
    if (frames_withdraw(thread))
        frames_record(thread, frame, &call, origin);
    if (call.wait_count)
        wait_log_pass_on(log, thread->top > thread->frames, thread->top->start[0]);
}

/* No reading was kept when the region really ended, so all of its events are missing. */
static void pop_overdue(struct thread *thread)
{
    const struct frame *frame = thread->top;
    struct call call = {frame->node, frame->node_ref, .end_ticks = thread->meter.stored->raw[0],
                        .missing = thread->events->available};
    site_explain(thread->recording, frame->function->site,
                 "some of its ends overlapped a later call or region");
    if (frames_withdraw(thread))
        frames_record(thread, frame, &call, NULL);
}

void frames_abandon(struct thread *thread)
{
    if (thread->top->flags & FRAME_OVERDUE) {
        pop_overdue(thread);
        return;
    }
    late_returns_expect(thread, thread->top);
    frames_pop(thread, HWP_CALL_UNWOUND, NULL);
}

void frames_repair(struct thread *thread)
{
    struct frame *lost = thread->top + 1;
    if (lost == thread->frames_end || !lost->node || lost->flags & (FRAME_FOLDED | FRAME_INNER))
        return;
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--)
        if (frame->node == lost->node)
            return;
    lost->node->unwound += publishes_another_call(lost->node);
    lost->node->start_time = lost->node->filled_time = 0;
}

void frames_pop_overdue(struct thread *thread)
{
    while (thread->top->flags & FRAME_OVERDUE)
        pop_overdue(thread);
}
