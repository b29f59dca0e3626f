/* await_regions: regions of hwprof.h that are open while their task is suspended.
 *
 * Such a region leaves the shadow stack, where other tasks' regions would nest in it, and becomes
 * an instance (instances.h) of a twin site with the same name. Only its time is known, since the
 * thread's counters go on for other tasks.
 *
 * In a measured poll, it goes with that poll's instance, so each end meets its own beginning.
 * Elsewhere, nothing says which task an end belongs to. The probe then learns that a region spans
 * awaits when it begins again at no greater depth of the stack, or ends on another thread. From
 * then on any end closes any beginning. That gives the right count and total, and no distribution.
 *
 * The caller has claimed the thread, and is on the slow path. */
#pragma once
#include "preload/probe/instances.h"

/* The frame of the poll that only regions lie above, or NULL. */
static inline struct frame *await_regions_poll(const struct thread *thread)
{
    struct frame *frame = thread->top;
    while ((frame->flags & (FRAME_REGION | FRAME_OVERDUE)) == FRAME_REGION)
        frame--;
    return frame->flags & FRAME_POLL ? frame : NULL;
}

/* Moves the regions above that poll, which is about to end, to its list. */
void await_regions_suspend(struct thread *thread);

/* Ends a list's regions as unwound, since their instance has ended. */
void await_regions_abandon(struct thread *thread, struct instance *first);

/* For hwprof_begin, called at `sp`. Returns false if the region is to get a frame. */
bool await_regions_begin(struct thread *thread, struct site *site, uintptr_t sp);

/* For hwprof_end, when the thread has no frame of the region. */
void await_regions_end(struct thread *thread, struct site *site);
