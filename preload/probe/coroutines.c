/* The polls of C++ coroutines. See polls.h.
 *
 * A coroutine's frame starts with the address of its body, which becomes null at the final
 * suspension. gcc numbers the suspension points 2, 4 and so on, has 0 before the first, and sets
 * bit 0 to have the body destroy the frame. clang numbers them from 0, and leaves out those that
 * never suspend. */
#include "preload/os/own_stack.h"
#include "preload/os/syscall.h"
#include "preload/probe/await_regions.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/frames.h"
#include "preload/probe/instance_totals.h"
#include "preload/probe/polls.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/thunks.h"
#include "preload/unwind/walk.h"

static bool is_gcc(const struct site *body)
{
    return body->async.kind == ASYNC_GCC_BODY;
}

static bool is_ramp(const struct frame *frame)
{
    return frame->flags & FRAME_POLL && frame->poll.site->async.kind == ASYNC_RAMP;
}

/* Freed memory may be unmapped. That is no risk where the watch is known to see the frames freed,
 * since it ends the instance first. Elsewhere the kernel is asked. */
static bool can_read(struct thread *thread, const struct site *body, uintptr_t address)
{
    if (body->frees_are_seen || own_stack_has(address))
        return true;
    thread->checked_reads++;
    return sys_try_read(address) != -EFAULT;
}

static uintptr_t first_word(uintptr_t address)
{
    return arch_plain_address(__atomic_load_n((const uintptr_t *)address, __ATOMIC_RELAXED));
}

/* Whether the body is yet to run, or surely has run. Both may be false. */
static bool is_unstarted(const struct site *body, uintptr_t address)
{
    if (!body->async.state_bytes || !(is_gcc(body) || body->starts_suspended))
        return false;
    return polls_state(body, address) <= (is_gcc(body) ? GCC_INITIAL_SUSPENSION : 0);
}

static bool has_run(const struct site *body, uintptr_t address)
{
    return body->async.state_bytes &&
           polls_state(body, address) > (is_gcc(body) ? GCC_INITIAL_SUSPENSION : 0);
}

/* Under the list's lock. The last poll to end records the instance; returns true if none is open.
 */
static bool mark_ended(struct thread *thread, uintptr_t *list, struct instance *instance)
{
    thread->ended_coroutine = (struct ended_coroutine){instance->address, instance->site};
    instance->has_ended = true;
    instances_remove(list, instance);
    return !instance->open_polls;
}

void coroutines_finish(struct thread *thread, uintptr_t address, bool is_freed)
{
    uintptr_t *list = instances_list(thread->probe, address);
    if (!list)
        return;
    instances_lock(list);
    struct instance *instance = instances_find(list, address, 1, NULL, false);
    bool is_coroutine = instance && instance->site->async.kind != ASYNC_RUST_BODY;
    if (is_coroutine) {
        instance->is_unwound = !is_freed && first_word(address);
        instance->site->frees_are_seen |= is_freed;
    }
    bool is_last = is_coroutine && mark_ended(thread, list, instance);
    instances_unlock(list);
    if (is_last) {
        instance_totals_resume(thread, instance, true);
        instance_totals_end(thread, instance, NULL);
    }
}

/* ---- A poll begins ---- */

/* Under the list's lock. A frame that freed itself unseen has left its instance in the table, which
 * completed at its last poll. Returns it if the caller must record it. */
static struct instance *evict(struct thread *thread, uintptr_t *list, struct instance *stale)
{
    if (!stale || !mark_ended(thread, list, stale))
        return NULL;
    uint32_t missing = stale->missing;
    instance_totals_resume(thread, stale, false);
    stale->missing = missing;
    return stale;
}

static void open_poll(struct frame *frame, struct instance *instance)
{
    instance->open_polls++;
    frame->poll.serial = ++instance->serial;
    frame->poll.instance = instance;
    frame->poll.regions = instance->regions;
    instance->regions = NULL;
}

static void add_instance(struct thread *thread, struct frame *frame, uint64_t start_ticks)
{
    struct instance *instance = thread_is_paused(thread) ? NULL : instances_new(thread);
    uintptr_t *list = instances_list(thread->probe, frame->poll.address);
    if (!list)
        return;
    instances_lock(list);
    struct instance *stale =
        evict(thread, list, instances_find(list, frame->poll.address, 1, NULL, false));
    if (instance) {
        instance_totals_open(thread, instance, site_counted_as(frame->poll.site), start_ticks);
        instance->missing = frame->poll.missing;
        open_poll(frame, instance);
        instances_insert(list, instance, frame->poll.address);
    }
    instances_unlock(list);
    if (stale)
        instance_totals_end(thread, stale, NULL);
}

static bool rejoin(struct thread *thread, struct frame *frame)
{
    const struct poll *poll = &frame->poll;
    uintptr_t *list = instances_list(thread->probe, poll->address);
    if (!list)
        return false;
    instances_lock(list);
    struct instance *instance = instances_find(list, poll->address, 1, poll->site, false);
    /* A ramp may hand its coroutine over at the initial suspension, before its own poll ends. */
    if (instance && is_unstarted(poll->site, poll->address) &&
        !(instance->open_polls && instance->serial == 1 && !poll->site->starts_suspended))
        instance = NULL;
    if (instance && instance->is_waiting)
        instance_totals_resume(thread, instance, true);
    if (instance)
        open_poll(frame, instance);
    instances_unlock(list);
    return instance;
}

void coroutines_join(struct thread *thread, struct frame *frame)
{
    struct poll *poll = &frame->poll;
    if (poll->address && is_gcc(poll->site) && !poll->site->was_seen_unstarted &&
        polls_state(poll->site, poll->address) == GCC_INITIAL_SUSPENSION) {
        poll->site->was_seen_unstarted = true;
        site_set_flag(thread->recording, poll->site, HWP_FUNCTION_MAY_END_IN_RAMP, false);
    }
    if (poll->address && rejoin(thread, frame))
        return;
    if (poll->address && poll->site->ramp_is_apart) /* its ramp has counted it */
        poll->missing = (uint16_t)thread->events->available;
    else
        poll->missing = (uint16_t)polls_count_instance(
            thread, frame, poll->address && has_run(poll->site, poll->address));
    if (poll->address)
        add_instance(thread, frame, thread->meter.stored->raw[0]);
}

void coroutines_place_frame(struct thread *thread, uintptr_t address)
{
    thread->top->poll.address = address;
    add_instance(thread, thread->top, thread->top->start_ticks);
}

static bool destroys(const struct site *site, uintptr_t address)
{
    return is_gcc(site) && site->async.state_bytes && polls_state(site, address) & GCC_DESTROYS;
}

/* gcc's ramp calls the body, to run it up to its first suspension. */
static bool is_called_by_ramp(const struct thread *thread, const struct site *site,
                              uintptr_t address)
{
    const struct frame *top = thread->top;
    return is_gcc(site) && is_ramp(top) && top->poll.site->whole == site &&
           site->async.state_bytes && !polls_state(site, address) &&
           (!top->poll.address || top->poll.address == address);
}

enum admission coroutines_admit_fast(struct thread *thread, struct site *site, uintptr_t address)
{
    if (site->async.kind == ASYNC_RAMP)
        return site->whole->starts_suspended ? ADMIT_UNMEASURED : ADMIT_AS_POLL;
    if (destroys(site, address))
        return instances_hold(thread->probe, address) ? ADMIT_SLOWLY : ADMIT_UNMEASURED;
    if (is_called_by_ramp(thread, site, address))
        return thread->top->poll.address ? ADMIT_UNMEASURED : ADMIT_SLOWLY;
    bool only_suspends = is_gcc(site) && site->starts_suspended && site->async.state_bytes &&
                         !polls_state(site, address);
    return only_suspends ? ADMIT_UNMEASURED : ADMIT_AS_POLL;
}

bool coroutines_admit(struct thread *thread, struct site *site, const struct registers *registers)
{
    uintptr_t address = arch_argument(registers, 0);
    enum admission admission = coroutines_admit_fast(thread, site, address);
    if (admission == ADMIT_SLOWLY && destroys(site, address))
        coroutines_finish(thread, address, false);
    else if (admission == ADMIT_SLOWLY)
        coroutines_place_frame(thread, address);
    return admission == ADMIT_AS_POLL;
}

/* ---- A poll ends ---- */

/* Whether a poll that has left its frame in place only took it to its initial suspension. */
static bool has_only_made_frame(const struct frame *frame, const struct site *body)
{
    if (frame->poll.site->async.flags & ASYNC_STARTS_AT_ONCE && !is_gcc(body))
        return false;
    bool state_tells =
        body->async.state_bytes && (is_gcc(body) || body->async.flags & ASYNC_STARTS_SUSPENDED);
    if (state_tells && frame->poll.address && (is_ramp(frame) || is_gcc(body)))
        return !has_run(body, frame->poll.address);
    unsigned flags = frame->poll.site->async.flags | body->async.flags;
    return is_ramp(frame) && (state_tells || flags & ASYNC_STARTS_SUSPENDED);
}

static void take_back(struct thread *thread, const struct frame *frame)
{
    site_counted_as(frame->poll.site)->starts_suspended = true;
    if (frame->flags & FRAME_DORMANT)
        return;
    frame->node->calls -= frame->node->calls != 0;
    instance_totals_count(thread, frame->node, -1);
}

/* A ramp whose allocator was not seen, or any poll while there are no records to be had. */
static void end_without_record(struct thread *thread, const struct frame *frame, struct call *poll,
                               const struct walk_origin *origin)
{
    struct site *body = site_counted_as(frame->poll.site);
    struct frame placeless = {.flags = frame->flags, .poll.site = frame->poll.site};
    if (is_ramp(frame) && !frame->poll.address && has_only_made_frame(&placeless, body)) {
        /* gcc has inlined the body, or its call would have shown the frame. */
        if (is_gcc(body) && !body->was_seen_unstarted)
            site_set_flag(thread->recording, body, HWP_FUNCTION_MAY_END_IN_RAMP, true);
        take_back(thread, frame);
        return;
    }
    if (frame->flags & FRAME_DORMANT)
        return;
    if (is_ramp(frame) && !frame->poll.address) {
        body->ramp_is_apart = true;
        site_explain(thread->recording, body,
                     "its frames come from an allocator of its own, so its first poll cannot be "
                     "joined to the others");
    }
    FOR_EACH_BIT (e, thread->events->available)
        frame->function->stats.stored->by_event[e].partial++;
    polls_end_alone(thread, frame, poll, origin, false);
}

enum outcome { SUSPENDED, ENDED, NOT_STARTED, NOT_ITS_FRAME };

/* Under the list's lock, for an instance that nothing has touched since this poll began. */
static enum outcome read_outcome(struct thread *thread, const struct frame *frame)
{
    const struct site *body = frame->poll.instance->site;
    uintptr_t address = frame->poll.address;
    if (!can_read(thread, body, address))
        return ENDED;
    if (coroutines_can_resume(body, address))
        return frame->poll.serial == 1 && has_only_made_frame(frame, body) ? NOT_STARTED
                                                                           : SUSPENDED;
    /* An allocator of its own may put a header before the frame. */
    return is_ramp(frame) && !is_gcc(body) && first_word(address) ? NOT_ITS_FRAME : ENDED;
}

void coroutines_end(struct thread *thread, const struct frame *frame, struct call *poll,
                    const struct walk_origin *origin)
{
    struct instance *instance = frame->poll.instance;
    if (!instance) {
        end_without_record(thread, frame, poll, origin);
        return;
    }
    uintptr_t *list = instances_list(thread->probe, frame->poll.address);
    instances_lock(list);
    bool is_latest = instance->serial == frame->poll.serial;
    enum outcome outcome = SUSPENDED;
    if (is_latest && !instance->has_ended) {
        instance->is_unwound = poll->flags & HWP_CALL_UNWOUND;
        outcome = origin && !instance->is_unwound ? read_outcome(thread, frame) : ENDED;
    }
    instance->open_polls--;
    if (outcome != SUSPENDED)
        mark_ended(thread, list, instance);
    if (outcome == SUSPENDED || outcome == ENDED)
        instance_totals_add_poll(thread, instance, poll);
    instance->place = polls_place(thread, frame);
    struct instance **regions = &instance->regions;
    while (*regions)
        regions = &(*regions)->next;
    *regions = frame->poll.regions;
    instance->awaits_callee = frame->poll.awaits_callee || instance->regions;
    bool is_last = instance->has_ended && !instance->open_polls;
    if (!instance->has_ended && !instance->open_polls)
        instance_totals_suspend(thread, instance);
    uint64_t start_ticks = instance->start_ticks;
    instances_unlock(list);

    if (!is_last)
        polls_claim_callees(thread, frame, poll, start_ticks);
    if (outcome == NOT_STARTED)
        take_back(thread, frame);
    if (outcome == NOT_ITS_FRAME) {
        struct frame placeless = *frame;
        placeless.poll.address = 0;
        end_without_record(thread, &placeless, poll, origin);
    }
    if (outcome == NOT_STARTED || outcome == NOT_ITS_FRAME)
        instances_free(thread, instance);
    else if (is_last)
        instance_totals_end(thread, instance, origin);
}

/* ---- One coroutine passes control to another ---- */

/* A body that is called, and not jumped to, may be a generator that the top poll reads from. That
 * poll is over only if its own coroutine is resumed again, or has finished. */
bool coroutines_top_is_over(const struct thread *thread, const struct registers *registers,
                            uintptr_t address)
{
    const struct frame *top = await_regions_poll(thread);
    if (!top || top->poll.site->async.kind == ASYNC_RUST_BODY)
        return false;
    struct instance *instance = top->poll.instance;
    if (is_ramp(top) && (!instance || top->poll.address == address))
        return false;
    if (top->sp == arch_call_sp(registers) || top->poll.address == address)
        return true;
    if (!instance)
        return false;
    uintptr_t *list = instances_list(thread->probe, top->poll.address);
    instances_lock(list);
    bool is_over = instance->has_ended || instance->serial != top->poll.serial ||
                   !can_read((struct thread *)thread, instance->site, top->poll.address) ||
                   !first_word(top->poll.address);
    instances_unlock(list);
    return is_over;
}

void coroutines_hand_over(struct thread *thread, struct registers *registers)
{
    const struct walk_origin origin = {.pc = registers->return_address,
                                       .sp = arch_caller_sp(registers),
                                       .frame = registers->frame,
                                       .base = registers->base};
    uintptr_t sp = arch_call_sp(registers);
    bool was_jumped_to = false;
    while (coroutines_top_is_over(thread, registers, arch_argument(registers, 0))) {
        await_regions_suspend(thread);
        was_jumped_to |= thread->top->sp == sp;
        frames_pop(thread, 0, &origin);
    }
    if (was_jumped_to && thread->top->sp != sp && thunks_contain(registers->return_address) &&
        !arch_has_shadow_stack())
        registers->return_address = thunks_return_address(registers->return_address);
}
