#include "preload/injector/standstill.h"

#include "common/util/push.h"

#include <sys/param.h>

enum {
    PATIENCE_S = 10,
    INSISTS_AFTER_S = 2,
    FIRST_ATTEMPT_NS = 8 * NS_PER_MS,
    LONGEST_ATTEMPT_NS = 500 * NS_PER_MS,
    THREAD_NS = 200 * NS_PER_US, /* what each thread adds to an attempt */
    TRAMPOLINE_STOPS = 8,
};

static bool is_waiting(const struct tracee *thread)
{
    return cpu_is_waiting(thread->process, &thread->registers);
}

/* No unwind table covers a trampoline. But this may also be generated code, which a thread never
 * leaves, so each thread gets only a few chances. */
static bool must_leave_trampoline(const struct stop *stop, struct tracee *thread)
{
    const struct mapping *mapping = process_mapping_at(thread->process, cpu_pc(&thread->registers));
    if ((mapping && *mapping->path) || is_waiting(thread))
        return false;
    thread->generated_code_stops += !stop_has_passed_over(stop, thread);
    return thread->generated_code_stops <= TRAMPOLINE_STOPS;
}

static bool will_return_into_core(const struct standstill *standstill, const struct stack *stack)
{
    for (size_t i = 0; i < stack->signal_count; i++)
        if (core_has_code_at(standstill->reader.core, stack->signals[i].pc) &&
            (stack->signals[i].is_sure || !standstill->insists))
            return true;
    return false;
}

/* libgcc reads a thunk's address from the stack a second time, and crashes if it has changed. One
 * that stays for seconds has called the program's own code, such as a backtrace's callback. */
static bool must_finish_unwinding(const struct standstill *standstill, const struct stack *stack)
{
    return stack->is_unwinding && !standstill->insists;
}

/* Reads the stacks of the threads that have run, and lets those run again that cannot stay. Returns
 * how many those are. One that waits will not move soon, and goes into *blocked. */
static size_t nudge_misplaced(struct standstill *standstill, pid_t *blocked)
{
    size_t nudged = 0;
    for (size_t i = 0; i < standstill->stop.count; i++) {
        struct tracee *thread = &standstill->stop.threads[i];
        struct stack *stack = &standstill->stacks[i];
        if (thread->state != TRACEE_STOPPED || stack->is_read)
            continue;
        bool must_move = core_has_code_at(standstill->reader.core, cpu_pc(&thread->registers)) ||
                         must_leave_trampoline(&standstill->stop, thread);
        if (!must_move)
            stack_read(stack, &standstill->reader, thread);
        if (must_move || stack->is_go_resuming || will_return_into_core(standstill, stack) ||
            must_finish_unwinding(standstill, stack)) {
            *blocked = is_waiting(thread) ? thread->tid : *blocked;
            stack_free(stack);
            stop_nudge(thread);
            nudged++;
        }
    }
    return nudged;
}

static size_t nudge_running(struct standstill *standstill)
{
    size_t nudged = 0;
    for (size_t i = 0; i < standstill->stop.count; i++) {
        struct tracee *thread = &standstill->stop.threads[i];
        if (thread->state == TRACEE_STOPPED && !is_waiting(thread)) {
            stack_free(&standstill->stacks[i]);
            stop_nudge(thread);
            nudged++;
        }
    }
    return nudged;
}

static void forget_stacks(struct standstill *standstill)
{
    while (standstill->stack_count)
        stack_free(&standstill->stacks[--standstill->stack_count]);
}

static int attempt(struct standstill *standstill, uint64_t deadline_ns, standstill_work *work,
                   void *context, struct error *err)
{
    for (unsigned round = 0; !round || now_ns() < deadline_ns; round++) {
        struct error failure;
        if (stop_all(&standstill->stop, deadline_ns, &failure) < 0) {
            if (!round || failure.code != -EAGAIN) /* else the last round has the reason */
                *err = failure;
            return failure.code;
        }
        while (standstill->stack_count < standstill->stop.count)
            if (TRY_PUSH(standstill->stacks, standstill->stack_count, (struct stack){0}) < 0)
                return error_set(err, -ENOMEM, "out of memory");
        pid_t blocked = 0;
        size_t nudged = nudge_misplaced(standstill, &blocked);
        if (blocked)
            return error_set(err, -EAGAIN,
                             "its thread %d waits inside hwprof's code, or in a signal handler "
                             "that has interrupted that",
                             blocked);
        if (nudged) {
            error_set(err, -EAGAIN, "a thread of it does not leave hwprof's code");
            continue;
        }
        standstill->needs_rest = false;
        int result = work(standstill, context, err);
        if (result != -EAGAIN || standstill->needs_rest || !nudge_running(standstill))
            return result;
    }
    return -EAGAIN;
}

/* On a busy machine a thread waits long for a CPU, so each attempt may take longer than the last.
 * The host runs for as long between two. */
static int attempt_until_done(struct standstill *standstill, standstill_work *work, void *context,
                              struct error *err)
{
    size_t thread_count;
    free(proc_list(standstill->stop.process->pid, &thread_count));
    uint64_t start = now_ns(), deadline = start + PATIENCE_S * NS_PER_SECOND;
    for (uint64_t length = FIRST_ATTEMPT_NS;; length = MIN(2 * length, LONGEST_ATTEMPT_NS)) {
        standstill->insists = now_ns() > start + INSISTS_AFTER_S * NS_PER_SECOND;
        int result =
            attempt(standstill, now_ns() + length + thread_count * THREAD_NS, work, context, err);
        forget_stacks(standstill);
        if (result != -EAGAIN)
            return result;
        pid_t late = stop_rest(&standstill->stop, length, MAX(deadline, now_ns() + NS_PER_SECOND));
        if (late)
            return error_set(err, -ETIMEDOUT,
                             "its thread %d does not stop: it is frozen, or waits for a device",
                             late);
        if (now_ns() > deadline)
            return error_prefix(err, "in %d s there was no moment at which it could be changed",
                                PATIENCE_S);
    }
}

int standstill_run(const struct core *core, const struct agent_function *added, size_t added_count,
                   standstill_work *work, void *context, struct error *err)
{
    if (!process_list_mappings(core->process))
        return error_set(err, -ESRCH, "it has ended");
    struct standstill standstill = {{core, call_frames_open(core), added, added_count},
                                    .stop.process = core->process};
    int result = standstill.reader.frames ? attempt_until_done(&standstill, work, context, err)
                                          : error_set(err, -ENOMEM, "out of memory");
    stop_end(&standstill.stop);
    free(standstill.stacks);
    call_frames_close(standstill.reader.frames);
    return result;
}

struct tracee *standstill_any_thread(const struct standstill *standstill)
{
    struct tracee *chosen = NULL;
    for (size_t i = 0; i < standstill->stop.count && !(chosen && is_waiting(chosen)); i++)
        if (standstill->stop.threads[i].state == TRACEE_STOPPED)
            chosen = &standstill->stop.threads[i];
    return chosen;
}
