/* Polls in general, and Rust's. See polls.h. */
#include "preload/probe/polls.h"

#include "common/control/window.h"
#include "preload/probe/await_regions.h"
#include "preload/probe/frames.h"
#include "preload/probe/instance_totals.h"
#include "preload/probe/slow_path.h"
#include "preload/unwind/walk.h"

static bool has_overflowed(const struct thread *thread)
{
    return thread->probe->instances && thread->probe->instances->has_overflowed;
}

uint32_t polls_count_instance(struct thread *thread, struct frame *frame, bool has_run)
{
    /* One that found no record was counted when it began. */
    frame->poll.is_uncounted = thread_is_paused(thread);
    if (!frame->poll.is_uncounted && !(has_run && has_overflowed(thread)))
        instance_totals_count(thread, frame->node, 1);
    if (has_run && !frame->poll.is_uncounted)
        site_explain(thread->recording, frame->poll.site,
                     has_overflowed(thread)
                         ? "past a million unfinished calls, the polls of others are not joined"
                         : "some of its calls had begun before they were first seen");
    return has_run ? thread->events->available : 0;
}

void polls_end_alone(struct thread *thread, const struct frame *frame, struct call *poll,
                     const struct walk_origin *origin, bool is_done)
{
    if (unlikely(frame->poll.regions))
        await_regions_abandon(thread, frame->poll.regions);
    if (frame->flags & FRAME_DORMANT)
        return;
    instance_totals_add_poll(thread, NULL, poll);
    poll->missing |= frame->poll.missing;
    poll->on_cpu &= !poll->missing;
    struct poll_place place = polls_place(thread, frame);
    if (is_done)
        instance_totals_record(&place, poll, origin);
}

static void remove_locked(const struct thread *thread, struct instance *instance)
{
    uintptr_t *list = instances_list(thread->probe, instance->address);
    instances_lock(list);
    instances_remove(list, instance);
    instances_unlock(list);
}

/* A poll's frame may have been lost, and then the instance does not wait. */
static void end_as_dropped(struct thread *thread, struct instance *instance, bool is_now)
{
    remove_locked(thread, instance);
    if (instance->open_polls)
        return;
    instance_totals_resume(thread, instance, is_now);
    instance->is_unwound = true;
    if (!is_now)
        site_explain(thread->recording, instance->site,
                     "some of its calls were dropped unfinished at a moment that was not seen");
    instance_totals_end(thread, instance, NULL);
}

/* A search without the lock may miss. */
static struct instance *find_future(const struct thread *thread, const struct site *site,
                                    uintptr_t address, bool is_expected)
{
    uintptr_t *list = instances_list(thread->probe, address);
    struct instance *instance = instances_find(list, address, 1, site, false);
    if (instance || !list || !is_expected)
        return instance;
    instances_lock(list);
    instance = instances_find(list, address, 1, site, false);
    instances_unlock(list);
    return instance;
}

/* A future gets a record only when it first suspends. */
static void join_future(struct thread *thread, struct frame *frame)
{
    struct poll *poll = &frame->poll;
    bool has_run = polls_state(poll->site, poll->address) != RUST_UNRESUMED;
    struct instance *instance = find_future(thread, poll->site, poll->address, has_run);
    if (instance && has_run && instance->is_waiting) {
        instance_totals_resume(thread, instance, true);
        instance->open_polls = 1;
        poll->serial = ++instance->serial;
        poll->instance = instance;
        poll->regions = instance->regions;
        return;
    }
    if (instance)
        end_as_dropped(thread, instance, false);
    poll->missing = (uint16_t)polls_count_instance(thread, frame, has_run);
}

static struct instance *record_future(struct thread *thread, const struct frame *frame)
{
    struct instance *instance = frame->flags & FRAME_DORMANT ? NULL : instances_new(thread);
    if (!instance)
        return NULL;
    instance_totals_open(thread, instance, frame->poll.site, frame->start_ticks);
    instance->missing = frame->poll.missing;
    uintptr_t *list = instances_list(thread->probe, frame->poll.address);
    instances_lock(list);
    instance->open_polls = instance->serial = 1;
    instances_insert(list, instance, frame->poll.address);
    instances_unlock(list);
    return instance;
}

/* Without an `origin` the poll has not returned, and its future may be gone. */
static void end_future_poll(struct thread *thread, const struct frame *frame, struct call *poll,
                            const struct walk_origin *origin)
{
    bool is_done = !origin || poll->flags & HWP_CALL_UNWOUND ||
                   polls_state(frame->poll.site, frame->poll.address) < RUST_FIRST_SUSPENSION;
    struct instance *instance = frame->poll.instance;
    if (!is_done) {
        polls_tell_caller(thread);
        instance = instance ?: record_future(thread, frame);
    }
    if (!instance) {
        polls_end_alone(thread, frame, poll, origin, is_done);
        return;
    }
    instance_totals_add_poll(thread, instance, poll);
    instance->place = polls_place(thread, frame);
    instance->regions = frame->poll.regions;
    if (!is_done) {
        polls_claim_callees(thread, frame, poll, instance->start_ticks);
        instance->awaits_callee = frame->poll.awaits_callee || instance->regions;
        instance_totals_suspend(thread, instance);
        instance->open_polls = 0;
        return;
    }
    if (instance->address)
        remove_locked(thread, instance);
    instance->is_unwound = poll->flags & HWP_CALL_UNWOUND;
    instance_totals_end(thread, instance, origin);
}

void polls_join(struct thread *thread, struct site *site, const struct registers *registers,
                const struct table_entry *path)
{
    struct frame *frame = thread->top + 1;
    frame->node = path->value;
    frame->poll = (struct poll){.site = site,
                                .address = site->async.kind == ASYNC_RAMP
                                               ? 0
                                               : arch_argument(registers, site->async.argument),
                                .generation = window_generation(thread->meter.stored->control)};
    if (polls_is_rust(site))
        join_future(thread, frame);
    else
        coroutines_join(thread, frame);
    frame->poll.ring_fill = ring_fill(thread->ring.chunk);
}

void polls_end(struct thread *thread, const struct frame *frame, struct call *poll,
               const struct walk_origin *origin)
{
    /* A first poll that outlasts a pause or a reset counts from then on. A record sees to resets.
     */
    bool was_reset = !frame->poll.instance &&
                     frame->poll.generation != window_generation(thread->meter.stored->control);
    if ((frame->poll.is_uncounted || was_reset) && !(frame->flags & FRAME_DORMANT))
        instance_totals_count(thread, frame->node, 1);
    if (polls_is_rust(frame->poll.site))
        end_future_poll(thread, frame, poll, origin);
    else
        coroutines_end(thread, frame, poll, origin);
}

void polls_drop(struct thread *thread, uintptr_t address, size_t size)
{
    for (uintptr_t granule = address >> INSTANCES_GRANULE_BITS;
         granule <= (address + size - 1) >> INSTANCES_GRANULE_BITS; granule++) {
        uintptr_t *list = instances_list(thread->probe, granule << INSTANCES_GRANULE_BITS);
        for (struct instance *instance;
             (instance = instances_find(list, address, size, NULL, true)) &&
             polls_is_rust(instance->site);)
            end_as_dropped(thread, instance, true);
    }
}
