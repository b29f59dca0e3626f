#include "preload/host/glibc/hooks/inline_calls.h"
#include "preload/collect/live_heap.h"
#include "preload/collect/wait_hooks.h"

#include "common/plan/plan.h"
#include "preload/host/glibc/hooks/lifecycle.h"
#include "preload/host/glibc/hooks/sandbox.h"
#include "preload/host/glibc/process.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/tls.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

struct inline_call {
    struct registers *registers;
    long number, args[6];
    bool is_made;
};

static void read_call(struct inline_call *call)
{
    call->number = arch_syscall_arguments(call->registers, call->args);
}

/* On the host's behalf, where the library needs the result. */
static long make_call(struct inline_call *call)
{
    long result = arch_syscall(call->number, call->args);
    arch_set_result(call->registers, (uintptr_t)result);
    call->is_made = true;
    return result;
}

/* Any other prctl may come from a task that has no thread-local storage, and so must be left alone.
 */
static bool changes_sandbox(const struct inline_call *call)
{
    int option = (int)call->args[0];
    return call->number == SYS_seccomp ||
           (call->number == SYS_prctl &&
            (option == PR_SET_SECCOMP || option == PR_SET_TSC ||
             option == PR_TASK_PERF_EVENTS_DISABLE || option == PR_TASK_PERF_EVENTS_ENABLE));
}

static void follow_sandbox(struct inline_call *call)
{
    uintptr_t token = tls.in_library
                          ? 0
                          : sandbox_before_call((int)call->number, (uintptr_t)call->args[0],
                                                (uintptr_t)call->args[1], (uintptr_t)call->args[2]);
    if (token)
        sandbox_after_call((int)make_call(call), token);
}

static uintptr_t before_call(struct registers *registers)
{
    struct inline_call call = {.registers = registers};
    read_call(&call);
    if (changes_sandbox(&call))
        follow_sandbox(&call);
    else
        wait_hooks_begin(call.number, call.args);
    return call.is_made;
}

/* The child of a vfork makes the call itself, once it has given back the stack that this runs on,
 * which is its parent's memory. If that fails, Go has the child exit. */
static void follow_exec_of_go(struct inline_call *call)
{
    bool has_folder = call->number == SYS_execveat;
    lifecycle_before_exec(has_folder ? (int)call->args[0] : AT_FDCWD,
                          (const char *)call->args[has_folder]);
    if (fork_guard.pid && fork_guard.pid != sys(getpid, 0))
        return;
    make_call(call);
    lifecycle_after_exec();
}

static void follow_exit_of_go(void)
{
    if (session_owns_recording(session_current()))
        live_heap_end();
    process_end(false);
}

static void follow_go(void *context)
{
    struct inline_call *call = context;
    read_call(call);
    if (changes_sandbox(call))
        follow_sandbox(call);
    else if (call->number == SYS_exit_group)
        follow_exit_of_go();
    else if (call->number == SYS_execve || call->number == SYS_execveat)
        follow_exec_of_go(call);
    else if (call->number == SYS_clone)
        lifecycle_before_clone((uint64_t)call->args[0]);
    else if (call->number == SYS_clone3 && !sys_try_read((uintptr_t)call->args[0]))
        lifecycle_before_clone(*(const uint64_t *)call->args[0]);
}

/* A goroutine has a few hundred bytes of stack to spare, and an earlier filter may forbid mapping
 * another. Go's signal handlers run on stacks of their own, so these need no room for them. */
static uintptr_t before_call_of_go(struct registers *registers)
{
    enum { STACK_COUNT = 8, STACK_BYTES = 24 << 10 };
    static char stacks[STACK_COUNT][STACK_BYTES] __attribute__((aligned(16)));
    static bool is_taken[STACK_COUNT];
    struct inline_call call = {.registers = registers};
    size_t i = 0;
    while (__atomic_exchange_n(&is_taken[i], true, __ATOMIC_ACQUIRE))
        i = (i + 1) % STACK_COUNT;
    arch_call_on_stack(follow_go, &call, stacks[i] + STACK_BYTES);
    __atomic_store_n(&is_taken[i], false, __ATOMIC_RELEASE);
    return call.is_made;
}

const struct hook hooks_of_inline_calls[] = {
    {PLAN_SYSTEM_CALL, NULL, before_call, .stub = arch_system_call},
    {PLAN_GO_SYSTEM_CALL, NULL, before_call_of_go, .stub = arch_system_call},
    {0},
};

static const char *failure;

void inline_calls_note_failure(const char *reason)
{
    if (failure)
        return;
    char text[512];
    snprintf(text, sizeof text,
             "a system call instruction that may install a seccomp filter cannot be patched (%s). "
             "To be safe, hwprof makes no system call and reads no clock: calls are only counted",
             reason);
    failure = memory_keep_text(text);
}

void inline_calls_fail_safe(void)
{
    static bool has_acted;
    if (failure && !__atomic_exchange_n(&has_acted, true, __ATOMIC_RELAXED))
        sandbox_assume_strict_mode(failure);
}
