/* exit: the slow path at a call's end, by a return, an exception or a longjmp. */
#include "preload/probe/probe.h"

#include "preload/os/own_stack.h"
#include "preload/os/syscall.h"
#include "preload/probe/await_regions.h"
#include "preload/probe/call_details.h"
#include "preload/probe/fibers.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/frames.h"
#include "preload/probe/late_returns.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/thunks.h"
#include "preload/unwind/walk.h"

#include <signal.h>

/* Ends the returning call, and the calls that reached it by tail calls. The registers hold no
 * result unless it `has_returned`. */
static void end_calls(struct thread *thread, const struct registers *registers, uint32_t call_flags,
                      bool has_returned)
{
    uintptr_t sp = arch_call_sp(registers);
    struct walk_origin origin = {.pc = registers->return_address,
                                 .sp = arch_caller_sp(registers),
                                 .frame = registers->frame,
                                 .base = registers->base};
    fibers_settle(thread, sp - 1);
    if (thread->top->sp == sp && !call_flags)
        await_regions_suspend(thread);
    bool has_ended_any = false;
    while (thread->top > thread->frames && thread->top->sp == sp) {
        const struct frame *frame = thread->top;
        if (frame->flags & FRAME_REGION || frame->return_address != registers->return_address) {
            if (!(frame->flags & FRAME_REGION))
                frames_mark_late(frame);
            frames_abandon(thread);
            continue;
        }
        if (frame->flags & FRAME_SPECIAL && frame->unwinding.exception) {
            tls.unwinding = frame->unwinding;
            tls_publish();
        }
        if (!call_flags && has_returned)
            call_details_take_results(thread, frame, registers);
        frames_pop(thread, call_flags, &origin);
        has_ended_any = true;
    }
    if (!has_ended_any)
        late_returns_note(thread, sp, registers->return_address);
}

static void finish(struct thread *thread)
{
    frames_pop_overdue(thread);
    slow_path_end(thread);
    if (!thread_is_paused(thread))
        meter_deduct(&thread->meter, thread->meter.overheads->slow_exit);
    slow_path_extend(thread);
    thread_release(thread);
}

uintptr_t probe_exit_slow(struct registers *registers, struct thread *thread, uint64_t now)
{
    slow_path_begin_at(thread, now, thread->meter.overheads->inner_ticks);
    end_calls(thread, registers, 0, true);
    finish(thread);
    return 0;
}

static bool can_measure(const struct thread *thread)
{
    return thread && !tls.in_library && fork_guard_phase() == PHASE_MEASURING &&
           (!tls.sharing || sys(gettid, 0) == tls.owner_tid);
}

/* A signal handler may throw, or cancel the thread, while it is in the probe. The exception then
 * arrives here with the thread still claimed, by a frame that it has unwound. */
static struct thread *claim_if_measuring(const struct registers *registers, bool is_unwinding)
{
    struct thread *thread = tls.thread;
    if (!can_measure(thread))
        return NULL;
    bool is_interrupted = thread_is_busy(thread);
    if (is_interrupted && !(is_unwinding && fibers_is_left(thread->state, arch_call_sp(registers))))
        return NULL;
    thread_claim(thread);
    if (is_interrupted)
        frames_repair(thread);
    return thread;
}

static inline uintptr_t exit_unknown(struct registers *registers, bool has_returned)
{
    struct tls_unwinding unwinding = tls.unwinding;
    if (unwinding.exception) {
        signal_fence();
        tls.unwinding.exception = NULL;
        tls_publish();
    }
    struct thread *thread = claim_if_measuring(registers, unwinding.exception);
    if (thread) {
        slow_path_begin(thread, thread->meter.overheads->inner_ticks);
        if (unwinding.exception) /* a signal handler may have thrown it, out of a system call */
            waits_leave_calls(thread);
        end_calls(thread, registers, unwinding.exception ? HWP_CALL_UNWOUND : 0, has_returned);
        finish(thread);
    } else if (!tls.in_library && !tls.sharing && fork_guard_phase() == PHASE_MEASURING) {
        late_returns_note(tls.thread, arch_call_sp(registers), registers->return_address);
    }
    if (!unwinding.exception)
        return 0;
    arch_set_argument(registers, 0, (uintptr_t)unwinding.exception);
    return unwinding.resume;
}

uintptr_t probe_exit_unknown(struct registers *registers)
{
    return exit_unknown(registers, true);
}

void probe_end_tail_callers(struct registers *registers)
{
    if (!thunks_contain(registers->return_address) || tls.unwinding.exception ||
        arch_has_shadow_stack())
        return;
    registers->return_address = thunks_return_address(registers->return_address);
    exit_unknown(registers, false);
}

/* The alternate signal stack, if the thread is on it and `target_sp` is not. Otherwise empty. */
static stack_t signal_stack_left(uintptr_t sp, uintptr_t target_sp)
{
    stack_t stack = {0};
    bool leaves = target_sp - sp > FIBERS_REACH && !sys(sigaltstack, 0, (long)&stack) &&
                  stack.ss_flags & SS_ONSTACK &&
                  target_sp - (uintptr_t)stack.ss_sp >= stack.ss_size;
    return leaves ? stack : (stack_t){0};
}

/* Ends the calls that a longjmp leaves now, without waiting for the next call or return. On a
 * server's error path, neither may come for a long time. */
void probe_jump(uintptr_t sp, uintptr_t target_sp)
{
    struct thread *thread = tls.thread;
    if (!can_measure(thread))
        return;
    bool leaves_system_call = thread->waits.call.rule; /* from a signal handler */
    if (!leaves_system_call && !thread_is_busy(thread) && !thread->fibers.count &&
        own_stack_has(thread->top->sp) && thread->top->sp > target_sp)
        return;
    stack_t left = signal_stack_left(sp, target_sp);
    bool is_interrupted = thread_is_busy(thread); /* this is a signal handler, inside the probe */
    if (is_interrupted && !fibers_is_left(thread->state, target_sp) &&
        thread->state - (uintptr_t)left.ss_sp >= left.ss_size)
        return;
    thread_claim(thread);
    if (is_interrupted)
        frames_repair(thread);
    slow_path_begin(thread, 0);
    waits_leave_calls(thread);
    while (thread->top > thread->frames && thread->top->sp - (uintptr_t)left.ss_sp < left.ss_size)
        frames_abandon(thread);
    if (!left.ss_size)
        fibers_settle(thread, sp);
    fibers_follow_jump(thread, target_sp);
    slow_path_end(thread);
    thread_release(thread);
}
