/* instance_totals: what the life of an instance adds to the recording; see hwp_async_node. The
 * caller has claimed the thread, and no other thread is using the instance. All that happens here
 * happens at the thread's last reading. */
#pragma once
#include "common/control/window.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/instances.h"
#include "preload/recording/call.h"

struct walk_origin;

static inline uint32_t thread_generation(const struct thread *thread)
{
    return window_generation(thread->meter.stored->control);
}

/* The clock of waits: ticks since the last reset, less pauses. */
static inline uint64_t instance_totals_clock(const struct thread *thread)
{
    const struct hwp_header *header = thread->recording->header;
    const struct hwp_thread *stored = thread->meter.stored;
    uint64_t now =
        stored->control & HWP_CONTROL_PAUSED ? header->pause_start_ticks : stored->raw[0];
    return distance(header->window_ticks + header->paused_ticks, now);
}

/* Counts instances that begin at a node of this thread. A `change` of -1 takes one back. */
void instance_totals_count(const struct thread *thread, struct hwp_node *node, int change);

/* Makes a new record that of an instance which began at `start_ticks`. */
void instance_totals_open(const struct thread *thread, struct instance *instance, struct site *site,
                          uint64_t start_ticks);

/* Adds an ended poll to its node, and to the instance unless that is NULL. */
void instance_totals_add_poll(const struct thread *thread, struct instance *instance,
                              const struct call *poll);

/* The instance waits from now on, at the place of its latest poll. */
static inline void instance_totals_suspend(const struct thread *thread, struct instance *instance)
{
    struct hwp_waiter *waiter = instance->waiter;
    instance->is_waiting = true;
    waiter->since = instance->waits_since = instance_totals_clock(thread);
    waiter->generation = instance->generation;
    uint32_t flags = (instance->awaits_callee ? HWP_WAITER_ON_CALLEE : 0) |
                     (instance->missing ? HWP_WAITER_PARTIAL : 0) |
                     (instance->site->async.kind == ASYNC_RUST_BODY ? HWP_WAITER_MAY_BE_GONE : 0);
    __atomic_store_n(&waiter->node, instance->place.node_ref | flags, __ATOMIC_RELEASE);
}

/* The part of instance_totals_resume that every wait needs. Adds the wait to `waits`. */
static inline void instance_totals_end_wait(const struct thread *thread, struct instance *instance,
                                            struct hwp_waits *waits)
{
    uint64_t wait = distance(instance->waits_since, instance_totals_clock(thread));
    instance->value[0] += wait;
    instance->wait_ticks += wait;
    instance->is_waiting = false;
    __atomic_store_n(&instance->waiter->node, 0, __ATOMIC_RELAXED);
    signal_fence();
    waits->wait += wait;
    waits->self_wait += instance->awaits_callee ? 0 : wait;
}

/* Its wait has ended. Without `is_known`, it ended at some time before now, and is left out. */
void instance_totals_resume(const struct thread *thread, struct instance *instance, bool is_known);

/* Records a whole call at a place of this thread. `origin` may be NULL. */
void instance_totals_record(const struct poll_place *place, struct call *call,
                            const struct walk_origin *origin);

/* Records an instance that is in no list and does not wait, and frees it. */
void instance_totals_end(struct thread *thread, struct instance *instance,
                         const struct walk_origin *origin);
