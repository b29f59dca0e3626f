#include "preload/probe/frames.h"

#include "common/window/window.h"
#include "preload/base/memory.h"
#include "preload/probe/budget.h"
#include "preload/probe/paths.h"
#include "preload/probe/traces.h"
#include "preload/recording/totals.h"

#include <string.h>
#include <sys/param.h>

/* The last frame never gets a ticket, which stops the common path there. */
static bool grow(struct thread *thread)
{
    struct frame *old = thread->frames;
    uint32_t capacity = thread->frame_capacity;
    struct frame *larger = capacity < FRAMES_MAX ? memory_map(4UL * capacity * sizeof *old) : NULL;
    if (!larger)
        return false;
    memcpy(larger, old, capacity * sizeof *old);
    thread->top = larger + (thread->top - old);
    thread->frames = larger;
    thread->frame_capacity = 4 * capacity;
    if (capacity > FRAMES_FIRST)
        memory_unmap(old, capacity * sizeof *old);
    return true;
}

bool frames_reserve(struct thread *thread)
{
    if (thread->top + 2 == thread->frames + thread->frame_capacity && !grow(thread))
        return false;
    struct frame *frame = thread->top + 1;
    if (!frame->ticket)
        frame->ticket = ticket_take(&thread->tickets);
    return frame->ticket;
}

static bool is_shown(const struct frame *frame)
{
    return !(frame->flags & FRAME_INNER) && frame->node->start_time;
}

static void fill(const struct thread *thread, struct frame *frame)
{
    FOR_EACH_BIT (e, sources.scheduler)
        frame->start[e] = thread->meter.record->value[e];
    frame->blocks = thread->blocks;
    frame->missing = 0;
    frame->flags |= FRAME_FILLED;
    if (!is_shown(frame))
        return;
    FOR_EACH_BIT (e, sources.available)
        frame->node->by_event[e].start = frame->start[e];
    frame->node->open_missing = 0;
    __atomic_store_n(&frame->node->filled_time, frame->start[0], __ATOMIC_RELEASE);
}

void frames_fill(struct thread *thread, uint32_t missing)
{
    for (struct frame *frame = thread->top; frame > thread->frames; frame--) {
        if (!(frame->flags & FRAME_FILLED))
            fill(thread, frame);
        else if (!(missing & ~frame->missing))
            break;
        frame->missing |= missing;
        if (is_shown(frame))
            frame->node->open_missing = frame->missing;
    }
}

void frames_restart(struct thread *thread)
{
    const struct hwp_thread *record = thread->meter.record;
    for (struct frame *frame = thread->top; frame > thread->frames; frame--) {
        memcpy(frame->start, record->value, sizeof frame->start);
        if (is_shown(frame))
            frame->node->start_time = frame->start[0];
        fill(thread, frame);
        frame->flags &= ~(uint32_t)FRAME_DORMANT;
    }
}

static void measure(const struct thread *thread, const struct frame *frame, struct call *call)
{
    const struct hwp_thread *record = thread->meter.record;
    bool filled = frame->flags & FRAME_FILLED;
    FOR_EACH_BIT (e, filled ? sources.available : sources.own | 1)
        call->value[e] = distance(frame->start[e], record->value[e]);
    call->missing = filled ? frame->missing : 0;
    call->quiet = !call->missing;
    FOR_EACH_BIT (e, sources.scheduler)
        call->quiet &= !call->value[e];
    if (sources.switches && call->value[sources.switches] && frame->blocks == thread->blocks)
        call->flags |= HWP_CALL_PREEMPTED;
    if (sources.cpu)
        call->value[sources.cpu] = distance(call->value[sources.cpu], call->value[0]);
    call->elapsed_ticks = MAX(distance(frame->start_ticks, call->end_ticks), call->value[0]);
}

/* Takes the top frame off, and its call out of the open ones. */
static void withdraw(struct thread *thread)
{
    struct frame *frame = thread->top;
    struct hwp_node *node = frame->node;
    uint32_t flags = frame->flags;
    frame->flags = 0; /* as the common path expects of a free frame */
    signal_fence();
    thread->top--;
    if (flags & FRAME_FOLDED)
        account_of(frame->cell)->folded_open--;
    if (flags & FRAME_INNER)
        node->inner_open--;
    else
        node->start_time = node->filled_time = 0;
}

static void end(struct thread *thread, struct call *call, const struct stacks_origin *origin)
{
    const struct frame *frame = thread->top;
    uint32_t weight = frame->flags & FRAME_SPECIAL ? frame->weight : 0;
    bool is_dormant = frame->flags & FRAME_DORMANT;
    withdraw(thread);
    if (weight)
        budget_end_call(thread, account_of(frame->cell));
    if (is_dormant && !call->value[0]) {
        call->node->calls--;
        return;
    }
    if (origin)
        traces_note(thread, call, origin);
    call->node->unwound += (call->flags & HWP_CALL_UNWOUND) != 0;
    if (thread->is_trial) { /* calibration needs only the sums */
        FOR_EACH_BIT (e, sources.available)
            call->node->by_event[e].total += call->value[e];
        return;
    }
    totals_add(frame->cell, call);
    if (weight > 1)
        totals_add_sample(frame->cell, call, weight);
    ring_add(&thread->ring, call);
}

void frames_pop(struct thread *thread, uint32_t call_flags, const struct stacks_origin *origin)
{
    struct call call = {
        .node = thread->top->node, .end_ticks = thread->meter.record->raw[0], .flags = call_flags};
    measure(thread, thread->top, &call);
    end(thread, &call, origin);
}

/* It ended at a moment that this thread did not see, so none of its figures is known. */
static void pop_unseen(struct thread *thread)
{
    struct call call = {.node = thread->top->node,
                        .end_ticks = thread->meter.record->raw[0],
                        .missing = sources.available};
    site_explain(account_of(thread->top->cell)->site,
                 thread->top->flags & FRAME_REGION
                     ? "some of its ends overlapped a later call or region"
                     : "some of its calls returned on another thread");
    end(thread, &call, NULL);
}

static void abandon(struct thread *thread)
{
    struct frame *frame = thread->top;
    struct site *site = account_of(frame->cell)->site;
    if (frame->flags & FRAME_REGION && !(frame->flags & FRAME_OVERDUE)) {
        frames_pop(thread, HWP_CALL_UNWOUND, NULL);
    } else if (frame->flags & FRAME_OVERDUE ||
               !ticket_leave(frame->ticket, window_generation(thread->meter.record->control))) {
        pop_unseen(thread);
    } else {
        frame->ticket = NULL;
        frames_pop(thread, HWP_CALL_UNWOUND, NULL);
        if (ticket_too_many_left()) {
            site_stop_measuring(site, "over two million calls have been left by longjmp, so later "
                                      "ones are counted and not measured");
            paths_distrust(thread, site);
        }
    }
}

void frames_abandon_above(struct thread *thread, const struct frame *frame)
{
    while (thread->top > frame)
        abandon(thread);
}

void frames_mend(struct thread *thread)
{
    struct hwp_node *node = thread->top[1].node;
    if (node && !(node->flags & HWP_NODE_FOLDED) && node->start_time) {
        node->start_time = node->filled_time = 0;
        node->unwound++;
    }
}

void frames_tidy(struct thread *thread)
{
    while (thread->top > thread->frames &&
           (thread->top->flags & FRAME_OVERDUE || ticket_has_returned(thread->top->ticket)))
        abandon(thread);
}
