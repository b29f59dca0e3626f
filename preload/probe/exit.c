/* exit: the end of a call that the common path cannot take, by a return or otherwise. */
#include "preload/probe/probe.h"

#include "preload/base/sys.h"
#include "preload/probe/frames.h"
#include "preload/probe/visit.h"
#include "preload/process.h"
#include "preload/stacks/stacks.h"

#include <signal.h>

/* A longjmp further than this goes to another stack. */
enum { STACK_BYTES_MAX = 64 << 20 };

static struct frame *find_frame(const struct thread *thread, const struct ticket *ticket)
{
    for (struct frame *frame = thread->top; frame > thread->frames; frame--)
        if (frame->ticket == ticket)
            return frame;
    return NULL;
}

/* Ends a call and its tail callers. `thread` is NULL when it cannot be claimed. */
static void end_calls(struct thread *thread, struct ticket *ticket,
                      const struct registers *registers, uint32_t call_flags)
{
    struct stacks_origin origin = {.pc = registers->return_address,
                                   .sp = arch_caller_sp(registers),
                                   .frame = registers->frame,
                                   .record = registers->record};
    for (struct ticket *outer; ticket; ticket = outer) {
        outer = ticket->outer;
        ticket->outer = NULL;
        struct frame *frame = thread ? find_frame(thread, ticket) : NULL;
        if (!frame) {
            ticket_return_elsewhere(ticket);
            continue;
        }
        frames_abandon_above(thread, frame);
        if (frame->flags & FRAME_SPECIAL && frame->unwinding.exception) {
            tls.unwinding = frame->unwinding;
            tls_publish();
        }
        frames_pop(thread, call_flags, &origin);
    }
}

static void finish(struct thread *thread)
{
    frames_tidy(thread);
    visit_depart(thread);
    meter_deduct(&thread->meter, thread->meter.shares->long_exit);
    visit_linger(thread);
    thread_release(thread);
}

uintptr_t probe_exit_long(struct ticket *ticket, struct registers *registers, struct thread *thread,
                          uint64_t now)
{
    visit_arrive_read(thread, now, thread->meter.shares->inner_ticks);
    end_calls(thread, ticket, registers, 0);
    finish(thread);
    return 0;
}

static bool can_measure(const struct thread *thread)
{
    return thread && !tls.aside && process_phase() == PROCESS_MEASURING &&
           (!tls.loan || sys(gettid, 0) == tls.lender);
}

static struct thread *claim_if_measuring(void)
{
    struct thread *thread = tls.thread;
    if (!can_measure(thread) || thread_is_busy(thread))
        return NULL;
    thread_claim(thread);
    return thread;
}

uintptr_t probe_exit_unknown(struct ticket *ticket, struct registers *registers)
{
    struct tls_unwinding unwinding = tls.unwinding;
    if (unwinding.exception) {
        signal_fence();
        tls.unwinding.exception = NULL;
        tls_publish();
    }
    struct thread *thread = claim_if_measuring();
    if (thread)
        visit_arrive(thread, thread->meter.shares->inner_ticks);
    end_calls(thread, ticket, registers, unwinding.exception ? HWP_CALL_UNWOUND : 0);
    if (thread)
        finish(thread);
    if (!unwinding.exception)
        return 0;
    arch_set_argument(registers, (uintptr_t)unwinding.exception);
    return unwinding.resume;
}

void probe_end_tail_callers(struct registers *registers)
{
    if (registers->return_address != arch_return || tls.unwinding.exception ||
        arch_has_shadow_stack())
        return;
    struct ticket *ticket = (struct ticket *)registers->record;
    registers->return_address = ticket->return_address;
    registers->record = ticket->record;
    probe_exit_unknown(ticket, registers);
}

struct jump {
    uintptr_t target_sp;
    stack_t left_stack; /* the alternate signal stack, when the jump leaves it */
};

static bool is_left_behind(const struct jump *jump, uintptr_t sp)
{
    return jump->target_sp - sp < STACK_BYTES_MAX ||
           sp - (uintptr_t)jump->left_stack.ss_sp < jump->left_stack.ss_size;
}

/* Without this, calls that a server's error path leaves would stay open for ever. If the jump is a
 * coroutine's and they return after all, their tickets still serve. */
void probe_jump(uintptr_t target_sp)
{
    struct thread *thread = tls.thread;
    if (!can_measure(thread) || (thread->top == thread->frames && !thread_is_busy(thread)))
        return;
    struct jump jump = {.target_sp = target_sp};
    stack_t alternate = {0};
    if (target_sp - (uintptr_t)&jump >= STACK_BYTES_MAX && !sys(sigaltstack, 0, (long)&alternate) &&
        alternate.ss_flags & SS_ONSTACK &&
        target_sp - (uintptr_t)alternate.ss_sp >= alternate.ss_size)
        jump.left_stack = alternate;
    if (thread_is_busy(thread) && !is_left_behind(&jump, thread->state))
        return;
    bool was_interrupted = thread_is_busy(thread); /* by a signal handler that never goes back */
    thread_claim(thread);
    const struct frame *kept = thread->top;
    while (kept > thread->frames && is_left_behind(&jump, kept->caller_sp))
        kept--;
    if (kept != thread->top || was_interrupted) {
        frames_mend(thread);
        visit_arrive(thread, 0);
        frames_abandon_above(thread, kept);
        visit_depart(thread);
    }
    thread_release(thread);
}
