/* The fast path of polls; see polls.h. It serves the polls that an ordinary call's fast path would.
 *
 * It does four steps in line: a future begins, it completes in its first poll, an instance that
 * waits on this thread goes on, and one that has a record suspends again. For the rest it calls
 * what the slow path calls, but takes no further reading. Calibration measures each cost. */
#include "preload/probe/polls.h"

#include "preload/probe/fork_guard.h"
#include "preload/probe/frames.h"
#include "preload/probe/instance_totals.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/unwind/walk.h"

#include <sys/param.h>

/* The probe's own share of a counter is known only for the paths that calibration takes. */
bool polls_can_be_fast(const struct probe *probe)
{
    const struct recording *recording = probe->recording;
    return recording->events.per_call == recording->events.software_counters &&
           !recording->settings.stacks_one_in;
}

static inline const struct poll_overheads *overheads_of(const struct thread *thread,
                                                        const struct site *site)
{
    return &thread->probe->polls.overheads[polls_is_rust(site)];
}

/* Advances the thread's values to `now`, unless the slow path must. */
static inline bool step(struct thread *thread, uint64_t now, uint64_t overhead_ticks)
{
    struct meter *meter = &thread->meter;
    if (unlikely(!meter_has_stayed_on_cpu(meter, now)))
        return false;
    if (thread->last_instance.end_ticks == meter->stored->raw[0])
        overhead_ticks += thread->last_instance.overhead_ticks;
    meter_step(meter, now, overhead_ticks);
    return true;
}

static inline uint64_t read_counters(struct meter *meter)
{
    if (unlikely(meter->events->per_call))
        meter_read(meter);
    return clock_now();
}

/* What changes when the probe does something that takes long: it takes room in the file or a chunk
 * of the ring, or asks the kernel. */
static uint64_t rare_work(const struct thread *thread)
{
    return thread->recording->header->used + (uintptr_t)thread->ring.chunk + thread->checked_reads;
}

/* ---- A poll begins ---- */

/* Returns false, having done nothing, unless the instance only needs to stop waiting. */
static inline bool resume(struct thread *thread, struct instance *instance, struct poll *poll)
{
    uint32_t generation = thread_generation(thread);
    if (!instance || !instance->is_waiting || instance->place.thread != thread ||
        instance->generation != generation || instance->regions ||
        instance->last_ticks < poll->site->patch_ticks)
        return false;
    struct hwp_waits *waits = &call_tree_async_node(thread, instance->place.node)->own;
    if (unlikely(waits->generation != generation))
        return false;
    instance_totals_end_wait(thread, instance, waits);
    instance->open_polls = 1;
    poll->serial = ++instance->serial;
    poll->instance = instance;
    poll->generation = generation;
    poll->ring_fill = ring_fill(thread->ring.chunk);
    return true;
}

/* Returns false, having done nothing, unless the new future only needs to be counted. */
static inline bool start_future(struct thread *thread, struct frame *frame)
{
    struct poll *poll = &frame->poll;
    struct hwp_waits *waits = &call_tree_async_node(thread, frame->node)->own;
    if (unlikely(waits->generation != thread_generation(thread) ||
                 instances_find(instances_list(thread->probe, poll->address), poll->address, 1,
                                poll->site, false)))
        return false;
    waits->begun++;
    poll->generation = thread_generation(thread);
    poll->ring_fill = ring_fill(thread->ring.chunk);
    return true;
}

__attribute__((noinline)) static void join(struct thread *thread, struct site *site,
                                           const struct registers *registers,
                                           const struct table_entry *path)
{
    uint64_t before = rare_work(thread);
    polls_join(thread, site, registers, path);
    if (unlikely(rare_work(thread) != before))
        slow_path_end(thread);
    struct frame *frame = thread->top + 1;
    frame->start_ticks = thread->meter.stored->raw[0];
    frame->start[0] = thread->meter.stored->value[0];
}

/* Returns the thunk, or 0 when the slow path is needed. */
__attribute__((always_inline)) static inline uintptr_t begin_poll(struct thread *thread,
                                                                  struct site *site,
                                                                  const struct registers *registers,
                                                                  bool is_rust, bool is_under_way)
{
    uintptr_t address = arch_argument(registers, site->async.argument);
    uintptr_t *list = is_under_way ? instances_list(thread->probe, address) : NULL;
    const struct table_entry *path =
        call_tree_find_cached(thread, &thread->paths, (const struct site *)&site->async, registers);
    struct instance *instance = is_rust ? instances_find(list, address, 1, site, false) : NULL;
    if (unlikely(!path || !step(thread, read_counters(&thread->meter),
                                overheads_of(thread, site)->outer_ticks)))
        return 0;
    uintptr_t thunk = path->thunk;
    struct frame *frame =
        frames_prepare(thread, path, arch_call_sp(registers), registers->return_address);
    frame->flags = FRAME_POLL;
    frame->poll = (struct poll){.site = site, .address = address};
    if (!is_rust && list) {
        instances_lock(list);
        instance = instances_find(list, address, 1, site, false);
    }
    bool is_joined = is_rust && !is_under_way ? start_future(thread, frame)
                                              : resume(thread, instance, &frame->poll);
    if (!is_rust && list)
        instances_unlock(list);
    if (!is_joined)
        join(thread, site, registers, path);
    frames_push(thread, frame, ENTRY_FAST);
    frames_publish(thread, frame);
    return thunk;
}

/* Ends the polls that pass control to this body. What it has done is not done twice. */
__attribute__((noinline)) static enum admission admit(struct thread *thread, struct site *site,
                                                      struct registers *registers)
{
    uintptr_t address = arch_argument(registers, 0);
    if (async_is_body(site->async) && coroutines_top_is_over(thread, registers, address)) {
        if (!step(thread, read_counters(&thread->meter), overheads_of(thread, site)->inner_ticks))
            return ADMIT_SLOWLY;
        coroutines_hand_over(thread, registers);
    }
    return coroutines_admit_fast(thread, site, address);
}

uintptr_t polls_enter(struct site *site, struct registers *registers)
{
    struct thread *thread = tls.fast_thread;
    if (unlikely(thread->state != fork_guard.fast_asm && thread->state != fork_guard.fast_c))
        return probe_enter_unknown(site, registers);
    if (site->async.kind == ASYNC_RAMP && site->whole->starts_suspended)
        return 0;
    thread_claim(thread);
    uintptr_t address = arch_argument(registers, site->async.argument), thunk = 0;
    enum admission admission = ADMIT_AS_POLL;
    if (polls_is_rust(site)) {
        thunk =
            begin_poll(thread, site, registers, true, polls_state(site, address) != RUST_UNRESUMED);
    } else {
        bool is_under_way = async_is_body(site->async) && coroutines_is_under_way(site, address);
        if (!is_under_way || thread->top->flags & (FRAME_POLL | FRAME_REGION))
            admission = admit(thread, site, registers);
        if (admission == ADMIT_AS_POLL)
            thunk = begin_poll(thread, site, registers, false, is_under_way);
    }
    thread_release(thread);
    return thunk || admission == ADMIT_UNMEASURED ? thunk : probe_enter_unknown(site, registers);
}

/* ---- A poll ends ---- */

/* Returns false, having done nothing, unless the instance only needs to begin waiting. */
static inline bool suspend(struct thread *thread, const struct frame *frame, uint64_t now)
{
    struct instance *instance = frame->poll.instance;
    const struct hwp_thread *stored = thread->meter.stored;
    if (unlikely(instance->generation != thread_generation(thread)))
        return false;
    uint64_t time = distance(frame->start[0], stored->value[0]);
    frame->node->on_cpu_time += time;
    instance->value[0] += time;
    if (thread->events->cpu)
        instance->value[thread->events->cpu] += time;
    FOR_EACH_BIT (e, thread->events->per_call) {
        uint64_t count = distance(frame->start[e], stored->value[e]);
        frame->node->by_event[e].total += count;
        instance->value[e] += count;
    }
    instance->last_ticks = now;
    instance->place = polls_place(thread, frame);
    instance->awaits_callee = frame->poll.awaits_callee;
    instance_totals_suspend(thread, instance);
    instance->open_polls = 0;
    return true;
}

static inline bool suspend_future(struct thread *thread, const struct frame *frame, uint64_t now)
{
    if (polls_state(frame->poll.site, frame->poll.address) < RUST_FIRST_SUSPENSION ||
        !suspend(thread, frame, now))
        return false;
    polls_tell_caller(thread);
    return true;
}

/* A first poll may only have taken the coroutine to its initial suspension. */
static inline bool suspend_coroutine(struct thread *thread, const struct frame *frame, uint64_t now)
{
    const struct poll *poll = &frame->poll;
    const struct instance *instance = poll->instance;
    if (poll->serial == 1 || !poll->site->frees_are_seen)
        return false;
    uintptr_t *list = instances_list(thread->probe, poll->address);
    instances_lock(list);
    bool is_suspended = instance->serial == poll->serial && instance->open_polls == 1 &&
                        !instance->has_ended && !instance->regions &&
                        coroutines_can_resume(poll->site, poll->address) &&
                        suspend(thread, frame, now);
    instances_unlock(list);
    return is_suspended;
}

/* Returns false, having done nothing, unless a future has completed in its first poll, and can be
 * recorded as an ordinary call's fast path would. */
static inline bool complete_future(struct thread *thread, const struct frame *frame, uint64_t now)
{
    const struct poll *poll = &frame->poll;
    const struct event_set *events = thread->events;
    const struct hwp_thread *stored = thread->meter.stored;
    struct hwp_async_node *totals = call_tree_async_node(thread, frame->node);
    if (!polls_is_rust(poll->site) || poll->regions || poll->is_uncounted || poll->missing ||
        polls_state(poll->site, poll->address) != RUST_RETURNED ||
        poll->generation != thread_generation(thread) || totals->own.generation != poll->generation)
        return false;
    uint64_t value[HWP_MAX_EVENTS];
    value[0] = distance(frame->start[0], stored->value[0]);
    FOR_EACH_BIT (e, events->per_call)
        value[e] = distance(frame->start[e], stored->value[e]);
    uint64_t elapsed = MAX(distance(frame->start_ticks, now), value[0]);
    if (unlikely(!stats_are_in_fast_range(&frame->function->stats, value) ||
                 !ring_takes_on_cpu(&thread->ring, elapsed)))
        return false;
    stats_add_fast(&frame->function->stats, frame->node, value);
    totals->ended++;
    totals->ended_total[0] += value[0];
    if (events->cpu)
        totals->ended_total[events->cpu] += value[0];
    FOR_EACH_BIT (e, events->per_call)
        totals->ended_total[e] += value[e];
    ring_add_on_cpu(&thread->ring, frame->node_ref, now, elapsed, value);
    thread->last_instance =
        (struct last_instance){now, overheads_of(thread, poll->site)->lone_ticks};
    return true;
}

__attribute__((noinline)) static void end(struct thread *thread, const struct frame *frame,
                                          uint64_t now)
{
    static const struct walk_origin unused; /* the fast path takes no stacks */
    const struct event_set *events = thread->events;
    const struct hwp_thread *stored = thread->meter.stored;
    struct call poll; /* to zero all of its values would take as long as the rest */
    call_clear_details(&poll);
    poll.node = frame->node;
    poll.node_ref = frame->node_ref;
    poll.wait_ticks = 0;
    poll.stack = poll.flags = poll.missing = 0;
    poll.on_cpu = true;
    poll.end_ticks = now;
    poll.value[0] = distance(frame->start[0], stored->value[0]);
    poll.elapsed_ticks = MAX(distance(frame->start_ticks, now), poll.value[0]);
    for (uint32_t e = 1; e < events->count; e++)
        poll.value[e] = events->per_call >> e & 1 ? distance(frame->start[e], stored->value[e])
                        : e == events->cpu        ? poll.value[0]
                                                  : 0;
    const struct poll_overheads *overheads = overheads_of(thread, frame->poll.site);
    const struct hwp_async_node *totals = call_tree_async_node(thread, frame->node);
    uint64_t before = rare_work(thread), ended_before = totals->ended;
    polls_end(thread, frame, &poll, &unused);
    if (unlikely(rare_work(thread) != before))
        slow_path_end(thread);
    else if (totals->ended != ended_before)
        thread->last_instance = (struct last_instance){
            now, frame->poll.serial > 1 ? overheads->joined_ticks : overheads->lone_ticks};
}

uintptr_t polls_exit(struct registers *registers, struct thread *thread, uint64_t now)
{
    const struct frame *frame = thread->top;
    const struct poll *poll = &frame->poll;
    const struct poll_overheads *overheads = overheads_of(thread, poll->site);
    if (unlikely(frame->sp != arch_call_sp(registers) ||
                 frame->return_address != registers->return_address ||
                 !step(thread, now,
                       poll->serial > 1 ? overheads->inner_ticks : overheads->first_inner_ticks)))
        return probe_exit_slow(registers, thread, now);
    thread->top--;
    frame->node->start_time = 0;
    bool is_plain = poll->instance && !poll->regions && !poll->is_uncounted &&
                    ring_fill(thread->ring.chunk) == poll->ring_fill;
    bool is_done = !is_plain ? !poll->instance && complete_future(thread, frame, now)
                   : polls_is_rust(poll->site) ? suspend_future(thread, frame, now)
                                               : suspend_coroutine(thread, frame, now);
    if (!is_done)
        end(thread, frame, now);
    thread_release(thread);
    return 0;
}
