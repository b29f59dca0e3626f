#include "preload/probe/instance_totals.h"

#include "preload/probe/await_regions.h"

#include <sys/param.h>

/* For a node of this thread. */
static struct hwp_async_node *own_totals(const struct thread *thread, struct hwp_node *node)
{
    struct hwp_async_node *async = call_tree_async_node(thread, node);
    if (likely(async->own.generation == thread_generation(thread)))
        return async;
    async->own.begun = async->own.wait = async->own.self_wait = async->ended = 0;
    FOR_EACH_BIT (e, thread->events->available)
        async->ended_total[e] = 0;
    __atomic_store_n(&async->own.generation, thread_generation(thread), __ATOMIC_RELEASE);
    return async;
}

static void add_wait(const struct thread *thread, const struct poll_place *place,
                     const struct hwp_waits *more)
{
    if (place->thread == thread) {
        struct hwp_waits *own = &own_totals(thread, place->node)->own;
        own->begun += more->begun;
        own->wait += more->wait;
        own->self_wait += more->self_wait;
        return;
    }
    struct hwp_waits *foreign = &call_tree_async_node(thread, place->node)->foreign;
    uint64_t generation = __atomic_load_n(&foreign->generation, __ATOMIC_RELAXED);
    if (generation < thread_generation(thread) &&
        __atomic_compare_exchange_n(&foreign->generation, &generation, thread_generation(thread),
                                    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        foreign->begun = foreign->wait = foreign->self_wait = 0;
    if (more->begun)
        __atomic_fetch_add(&foreign->begun, more->begun, __ATOMIC_RELAXED);
    __atomic_fetch_add(&foreign->wait, more->wait, __ATOMIC_RELAXED);
    __atomic_fetch_add(&foreign->self_wait, more->self_wait, __ATOMIC_RELAXED);
}

void instance_totals_count(const struct thread *thread, struct hwp_node *node, int change)
{
    struct hwp_waits *own = &own_totals(thread, node)->own;
    own->begun += change > 0 || own->begun ? (uint64_t)change : 0;
}

void instance_totals_open(const struct thread *thread, struct instance *instance, struct site *site,
                          uint64_t start_ticks)
{
    instance->site = site;
    instance->start_ticks = instance->last_ticks = start_ticks;
    instance->generation = thread_generation(thread);
}

/* After a reset, an instance counts as one call from then on. Returns whether there was one. */
static bool follow_reset(const struct thread *thread, struct instance *instance)
{
    if (likely((int32_t)(thread_generation(thread) - instance->generation) <= 0))
        return false;
    instance->generation = thread_generation(thread);
    instance->start_ticks = thread->recording->header->window_ticks;
    instance->waits_since = instance->wait_ticks = instance->missing = 0;
    instance->was_switched = instance->has_blocked = false;
    FOR_EACH_BIT (e, thread->events->available)
        instance->value[e] = 0;
    return true;
}

void instance_totals_add_poll(const struct thread *thread, struct instance *instance,
                              const struct call *poll)
{
    const struct event_set *events = thread->events;
    if (poll->on_cpu)
        poll->node->on_cpu_time += poll->value[0];
    FOR_EACH_BIT (e, poll->on_cpu ? events->per_call : events->available)
        poll->node->by_event[e].total += poll->value[e];
    if (!instance)
        return;
    if (follow_reset(thread, instance))
        instance_totals_count(thread, poll->node, 1);
    FOR_EACH_BIT (e, events->available)
        instance->value[e] += poll->value[e];
    instance->missing |= poll->missing;
    instance->was_switched |= !poll->on_cpu;
    instance->has_blocked |= !poll->on_cpu && !(poll->flags & HWP_CALL_PREEMPTED);
    instance->last_ticks = poll->end_ticks;
}

void instance_totals_resume(const struct thread *thread, struct instance *instance, bool is_known)
{
    struct hwp_waits more = {.begun = follow_reset(thread, instance)};
    if (!is_known) {
        instance->missing |= 1;
        instance->waits_since = instance_totals_clock(thread);
    }
    if (unlikely(instance->last_ticks < instance->site->patch_ticks)) /* polls went unseen */
        instance->missing = thread->events->available;
    instance_totals_end_wait(thread, instance, &more);
    add_wait(thread, &instance->place, &more);
}

void instance_totals_record(const struct poll_place *place, struct call *call,
                            const struct walk_origin *origin)
{
    struct thread *thread = place->thread;
    call->node = place->node;
    call->node_ref = place->node_ref;
    if (origin && thread_stack_is_due(thread, call->value[0]))
        thread->probe->take_stack(thread, call, origin);
    struct hwp_async_node *async = own_totals(thread, place->node);
    async->ended++;
    FOR_EACH_BIT (e, thread->events->available)
        async->ended_total[e] += call->value[e];
    place->node->unwound += (call->flags & HWP_CALL_UNWOUND) != 0;
    stats_add_to_histograms(&place->function->stats, call);
    ring_add(&thread->ring, call);
}

/* An instance may be dropped on a thread that did not poll it last. It then ends under the call
 * that drops it. */
static bool find_place_here(struct thread *thread, struct instance *instance)
{
    if (instance->place.thread == thread)
        return true;
    struct function_state *function = call_tree_function(thread, instance->site);
    const struct table_entry *path = function ? call_tree_find(thread, function) : NULL;
    if (path)
        instance->place = (struct poll_place){thread, function, path->value, path->node_ref};
    return path;
}

void instance_totals_end(struct thread *thread, struct instance *instance,
                         const struct walk_origin *origin)
{
    if (unlikely(instance->regions))
        await_regions_abandon(thread, instance->regions);
    struct call call;
    call_clear_details(&call);
    call.stack = 0;
    call.wait_ticks = instance->wait_ticks;
    call.end_ticks = thread->meter.stored->raw[0];
    call.elapsed_ticks = MAX(distance(instance->start_ticks, call.end_ticks), instance->value[0]);
    call.flags = (instance->is_unwound ? HWP_CALL_UNWOUND : 0) |
                 (instance->was_switched && !instance->has_blocked ? HWP_CALL_PREEMPTED : 0);
    call.missing = instance->missing;
    call.on_cpu = false;
    call.value[0] = instance->value[0];
    for (uint32_t e = 1; e < thread->events->count; e++)
        call.value[e] = thread->events->available >> e & 1 ? instance->value[e] : 0;
    if (find_place_here(thread, instance))
        instance_totals_record(&instance->place, &call, origin);
    instances_free(thread, instance);
}
