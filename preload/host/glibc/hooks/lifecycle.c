/* lifecycle: the start and the end of processes, threads and modules. */
#include "preload/host/glibc/hooks/lifecycle.h"

#include "preload/host/glibc/hooks/hooks.h"
#include "preload/host/glibc/hooks/inline_calls.h"
#include "preload/host/glibc/modules/loader.h"
#include "preload/host/glibc/modules/lock.h"
#include "preload/host/glibc/modules/modules.h"
#include "preload/host/glibc/modules/selection.h"
#include "preload/host/glibc/monitor/follow_exec.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/side_stack.h"
#include "preload/host/glibc/signals/signals.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"
#include "preload/probe/budget_children.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/tls.h"

#include <fcntl.h>
#include <sched.h>

static void update_modules(void *unused)
{
    (void)unused;
    modules_update();
}

/* The wait for the monitor is no part of the measured call that has called dlopen. */
static void update_modules_uncharged(void)
{
    struct thread *thread =
        tls.thread && fork_guard_phase() == PHASE_MEASURING ? probe_claim() : NULL;
    if (thread)
        slow_path_begin(thread, 0);
    run_on_side_stack(update_modules, NULL);
    if (thread) {
        slow_path_end_after_wait(thread);
        thread_release(thread);
    }
}

/* The loader calls this empty function for debuggers, before and after each change. */
static uintptr_t before_debug_state(struct registers *registers)
{
    (void)registers;
    modules_lock_out_agent();
    if (loader_is_consistent()) {
        update_modules_uncharged();
        modules_let_in_agent();
    }
    inline_calls_fail_safe();
    return 0;
}

static void remind_of_misses(void *unused)
{
    (void)unused;
    selection_remind_of_misses();
}

/* A program with threads may be a server, which never exits to report its misses.
 *
 * While one thread gives the child of a fork its recording, the others' calls are lost, so that
 * comes before there are others. */
static uintptr_t before_thread(struct registers *registers)
{
    (void)registers;
    signals_before_thread();
    static bool has_threads;
    if (process_adopt() && !__atomic_exchange_n(&has_threads, true, __ATOMIC_RELAXED) &&
        process_has_recording() && seccomp_allows_planner())
        run_on_side_stack(remind_of_misses, NULL);
    return 0;
}

static uintptr_t before_fork(struct registers *registers)
{
    (void)registers;
    selection_expect_children();
    process_before_fork();
    budget_children_before_fork(current_recording());
    return true;
}

static void after_fork(const struct registers *registers, uintptr_t token)
{
    (void)token;
    if ((int)arch_result(registers))
        return;
    session_forked();
    budget_children_after_fork();
}

/* Returns the kind of sharing that there was before. */
static enum tls_sharing share_memory(enum tls_sharing sharing)
{
    enum tls_sharing before = tls.sharing;
    if (!before)
        tls.owner_tid = (uint32_t)sys(gettid, 0);
    tls.sharing = (uint8_t)(sharing > before ? sharing : before);
    tls_publish();
    selection_expect_children();
    process_before_fork();
    return before;
}

static uintptr_t before_vfork(struct registers *registers)
{
    (void)registers;
    share_memory(SHARED_UNTIL_NEXT_CALL);
    return 0;
}

void lifecycle_before_clone(uint64_t flags)
{
    if (!(flags & CLONE_VM))
        process_before_fork();
    if (flags & CLONE_VM && !(flags & CLONE_SETTLS))
        share_memory(flags & CLONE_VFORK ? SHARED_UNTIL_NEXT_CALL : SHARED_FROM_NOW_ON);
}

static uintptr_t before_clone(struct registers *registers)
{
    lifecycle_before_clone(arch_argument(registers, 2));
    return 0;
}

static uintptr_t before_spawn(struct registers *registers)
{
    (void)registers;
    signals_before_spawn();
    return 1 + share_memory(SHARED_FROM_NOW_ON);
}

static void after_spawn(const struct registers *registers, uintptr_t token)
{
    (void)registers;
    signals_after_spawn();
    tls.sharing = (uint8_t)(token - 1);
    tls_publish();
}

static uintptr_t before_exit(struct registers *registers)
{
    (void)registers;
    process_end(false);
    return 0;
}

void lifecycle_before_exec(int folder, const char *path)
{
    follow_exec(folder, path);
    process_end(true);
    signals_before_exec();
}

void lifecycle_after_exec(void)
{
    signals_after_exec();
    process_goes_on();
}

static uintptr_t before_execve(struct registers *registers)
{
    lifecycle_before_exec(AT_FDCWD, (const char *)arch_argument(registers, 0));
    return true;
}

static uintptr_t before_execveat(struct registers *registers)
{
    lifecycle_before_exec((int)arch_argument(registers, 0),
                          (const char *)arch_argument(registers, 1));
    return true;
}

static uintptr_t before_fexecve(struct registers *registers)
{
    lifecycle_before_exec((int)arch_argument(registers, 0), "");
    return true;
}

static void after_exec(const struct registers *registers, uintptr_t token)
{
    (void)registers, (void)token;
    lifecycle_after_exec();
}

const struct hook hooks_of_lifecycle[] = {
    {"_dl_debug_state", "ld[.-]*", .before = before_debug_state},
    {"pthread_create", HOOK_LIBC, .before = before_thread},
    {"fork", HOOK_LIBC, before_fork, .after = after_fork},
    {"_Fork", HOOK_LIBC, before_fork, .after = after_fork},
    {"vfork", HOOK_LIBC, .before = before_vfork},
    {"clone", HOOK_LIBC, .before = before_clone},
    {"posix_spawn", HOOK_LIBC, before_spawn, .after = after_spawn},
    {"posix_spawnp", HOOK_LIBC, before_spawn, .after = after_spawn},
    {"pidfd_spawn", HOOK_LIBC, before_spawn, .after = after_spawn},
    {"pidfd_spawnp", HOOK_LIBC, before_spawn, .after = after_spawn},
    {"_exit", HOOK_LIBC, .before = before_exit},
    {"_Exit", HOOK_LIBC, .before = before_exit}, /* musl's is apart */
    {"execve", HOOK_LIBC, before_execve, .after = after_exec},
    {"execveat", HOOK_LIBC, before_execveat, .after = after_exec},
    {"fexecve", HOOK_LIBC, before_fexecve, .after = after_exec},
    {0},
};
