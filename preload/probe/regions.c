#include "preload/probe/regions.h"

#include "preload/probe/budget.h"
#include "preload/probe/frames.h"
#include "preload/probe/probe.h"
#include "preload/probe/visit.h"

void regions_begin(struct site *site)
{
    struct thread *thread = site && !budget_passes(site) ? probe_claim(site) : NULL;
    if (!thread)
        return;
    /* Its caller's stack pointer is not known, and a longjmp from there or deeper may stay inside
     * it. So it goes only with the call around it. */
    probe_begin_region(thread, site, thread->top->caller_sp);
    thread_release(thread);
}

static struct frame *find_open(const struct thread *thread, const struct site *site)
{
    for (struct frame *frame = thread->top; frame > thread->frames; frame--)
        if (account_of(frame->cell)->site == site && !(frame->flags & FRAME_OVERDUE))
            return frame;
    return NULL;
}

void regions_end(struct site *site)
{
    struct thread *thread = site && tls.thread ? probe_claim(NULL) : NULL;
    if (!thread)
        return;
    struct frame *frame = find_open(thread, site);
    if (frame == thread->top) {
        visit_arrive(thread, thread->meter.shares->inner_ticks);
        frames_pop(thread, 0, NULL);
        frames_tidy(thread);
        visit_depart(thread);
    } else if (frame) {
        frame->flags |= FRAME_OVERDUE;
        frame[1].flags |= FRAME_TIDY;
    }
    thread_release(thread);
}
