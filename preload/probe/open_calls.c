#include "preload/probe/open_calls.h"

#include "preload/os/memory.h"
#include "preload/os/syscall.h"
#include "preload/probe/call_details.h"
#include "preload/probe/fibers.h"
#include "preload/probe/frames.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/thunks.h"

struct moved_call {
    struct site *site;
    uintptr_t sp, return_address;
    bool is_region;
};

/* The outermost frame that cannot stay as it is, or the place above the top one. */
static struct frame *first_to_move(const struct thread *thread, uintptr_t outermost_new_sp)
{
    struct frame *frame = thread->frames + 1;
    while (frame <= thread->top && frame->function->site->is_patched &&
           frame->sp >= outermost_new_sp)
        frame++;
    return frame;
}

static void end_top_call(struct thread *thread)
{
    const struct frame *frame = thread->top;
    struct call call;
    frames_measure(thread, frame, &call);
    call.missing = thread->events->available;
    call.on_cpu = false;
    site_explain(thread->recording, frame->function->site,
                 "some of its calls were still open when it was detached");
    if (frames_withdraw(thread))
        frames_record(thread, frame, &call, NULL);
}

/* What the call has cost so far stays with its old path, and the new one will count it. */
static bool lift_top_call(struct thread *thread, struct moved_call *moved)
{
    const struct frame *frame = thread->top;
    *moved = (struct moved_call){frame->function->site, frame->sp, frame->return_address,
                                 frame->flags & FRAME_REGION};
    struct call call;
    frames_measure(thread, frame, &call);
    if (!frames_withdraw(thread))
        return false;
    call_details_release(thread, frame);
    if (!(frame->flags & FRAME_DORMANT)) {
        FOR_EACH_BIT (e, thread->events->available)
            stats_add_to_node(frame->node, e, call.value[e]);
        frame->node->calls--;
    }
    return true;
}

static void reopen(struct thread *thread, const struct moved_call *call)
{
    if (call->is_region)
        probe_begin_region(thread, call->site, UINTPTR_MAX);
    else
        probe_begin_open_call(thread, call->site, call->sp, call->return_address);
    slow_path_begin(thread, 0);
}

static uintptr_t signed_for(const struct agent_open_call *call, uintptr_t plain)
{
    return call->signing == SIGNING_NONE
               ? plain
               : arch_signed_address(plain, call->sp, call->signing == SIGNING_KEY_B);
}

/* `wanted` in the form of the call's return address, or 0 if that is not as the injector expects.
 */
static uintptr_t replacement_for(const struct agent_open_call *call, uintptr_t wanted)
{
    uintptr_t found = call->return_address;
    if (call->signing == SIGNING_UNKNOWN || (call->slot && *(uintptr_t *)call->slot != found) ||
        signed_for(call, arch_plain_address(found)) != found)
        return 0;
    return signed_for(call, wanted);
}

static void set_return_address(struct agent_open_call *call, uintptr_t replacement)
{
    call->return_address = replacement;
    if (call->slot)
        *(uintptr_t *)call->slot = replacement;
}

static void open_new(struct thread *thread, struct agent_open_call *call)
{
    struct site *site = (struct site *)call->site;
    uintptr_t plain = arch_plain_address(call->return_address);
    uintptr_t return_address = thunks_contain(plain) ? thunks_return_address(plain) : plain;
    uintptr_t thunk = module_is_trusted(return_address) ? thunks_find(return_address) : 0;
    uintptr_t wanted = thunk ? replacement_for(call, thunk + THUNK_RETURN_OFFSET) : 0;
    /* The address of a poll's instance is no longer at hand. Its next poll will find it. */
    if (!site->is_patched || site->entry_only || site->hook || async_is_polled(site->async) ||
        !wanted)
        return;
    call->is_done = true;
    if (probe_begin_open_call(thread, site, call->sp, return_address))
        set_return_address(call, wanted);
    slow_path_begin(thread, 0);
}

void open_calls_update(struct agent_open_call *calls, size_t count, uintptr_t sp)
{
    /* A frame that began now would take an exception that is about to land for a handler's. */
    bool is_possible = (count || tls.thread) && !tls.unwinding.exception;
    struct thread *thread = is_possible ? probe_claim() : NULL;
    if (!thread)
        return;
    slow_path_begin(thread, 0);
    fibers_settle(thread, sp - 1);
    frames_pop_overdue(thread);
    frames_fill(thread, 0);
    const struct frame *first = first_to_move(thread, count ? calls->sp : 0);
    size_t room = (size_t)(thread->top + 1 - first) * sizeof(struct moved_call), moved_count = 0;
    struct moved_call *moved = room ? memory_map(room) : NULL;
    while (moved && thread->top >= first) {
        if (thread->top->function->site->is_patched && !(thread->top->flags & FRAME_POLL))
            moved_count += lift_top_call(thread, &moved[moved_count]);
        else
            end_top_call(thread);
        frames_pop_overdue(thread);
    }
    for (size_t next = 0; (moved || !room) && (next < count || moved_count);)
        if (moved_count && (next == count || moved[moved_count - 1].sp >= calls[next].sp))
            reopen(thread, &moved[--moved_count]);
        else
            open_new(thread, &calls[next++]);
    if (moved)
        memory_unmap(moved, room);
    slow_path_end(thread);
    thread_release(thread);
}

static void remove_thunk(const struct frame *frame)
{
    uintptr_t *slot = (uintptr_t *)frame->sp;
    if (!sys_try_read(frame->sp) && thunks_contain(*slot) &&
        thunks_return_address(*slot) == frame->return_address)
        *slot = frame->return_address;
}

void open_calls_remove_thunks(const struct thread *thread)
{
    if (!ARCH_CALL_PUSHES_ADDRESS)
        return;
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--)
        remove_thunk(frame);
    fibers_visit(thread, remove_thunk);
}

void open_calls_remove_own_thunks(struct agent_open_call *calls, size_t count)
{
    for (struct agent_open_call *call = calls; call < calls + count; call++) {
        uintptr_t original = thunks_return_address(arch_plain_address(call->return_address));
        uintptr_t wanted = replacement_for(call, original);
        call->is_done = wanted != 0;
        if (wanted)
            set_return_address(call, wanted);
    }
}
