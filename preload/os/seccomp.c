#include "preload/os/seccomp.h"

#include "common/control/cbpf.h"
#include "common/util/util.h"
#include "preload/arch/arch.h"
#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { TRIALS_MAX = 64 }; /* more than there are system calls to try */

struct filter {
    struct filter *next;
    size_t length;
    bool is_withdrawn; /* it stays in the list, which other threads may be walking */
    struct sock_filter code[];
};

static struct filter *filters;
static bool all_forbidden, trials_are_forbidden, are_all_known;

void seccomp_deny_all(void)
{
    __atomic_store_n(&all_forbidden, true, __ATOMIC_SEQ_CST);
}

struct filter *seccomp_add(const struct sock_fprog *program)
{
    if (!program->len || program->len > BPF_MAXINSNS || !program->filter)
        return NULL; /* the kernel refuses it */
    size_t size = program->len * sizeof *program->filter;
    struct filter *filter = memory_keep(sizeof *filter + size);
    if (!filter) {
        seccomp_deny_all();
        return NULL;
    }
    filter->length = program->len;
    memcpy(filter->code, program->filter, size);
    LIST_PUSH(&filters, filter, filter);
    return filter;
}

void seccomp_withdraw(struct filter *filter)
{
    __atomic_store_n(&filter->is_withdrawn, true, __ATOMIC_RELAXED);
}

void seccomp_reinstate(struct filter *filter)
{
    __atomic_store_n(&filter->is_withdrawn, false, __ATOMIC_SEQ_CST);
}

static void deny(long number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    seccomp_add(&(struct sock_fprog){COUNT_OF(code), code});
}

bool seccomp_has_filter(void)
{
    static const char label[] = "\nSeccomp:\t";
    if (are_all_known)
        return false;
    char status[4096];
    sys_read_text("/proc/thread-self/status", status, sizeof status);
    for (size_t at = 0, length = strlen(status); at + sizeof label <= length; at++)
        if (!memcmp(status + at, label, sizeof label - 1))
            return status[at + sizeof label - 1] != '0';
    return sys(prctl, PR_GET_SECCOMP) > 0;
}

/* Makes the calls in a child, which leaves the number of each in *current while it makes it. The
 * first keeps a killed child from dumping core, and the second is the parent's way to reap it. */
static void make_calls(const struct system_call *calls, size_t count, volatile long *current)
{
    static const struct system_call own[] = {
        {SYS_prctl, {PR_SET_DUMPABLE, 0}},
        {SYS_wait4, {-1, 0, __WALL}},
    };
    for (size_t i = 0; i < COUNT_OF(own) + count; i++) {
        const struct system_call *call = i < COUNT_OF(own) ? &own[i] : &calls[i - COUNT_OF(own)];
        *current = call->number;
        sys_call(call->number, call->args);
    }
    *current = -1;
    arch_syscall(SYS_exit_group, (const long[6]){0});
}

static bool can_open(const char *path)
{
    long fd = sys(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && !sys(close, fd);
}

/* After unshare(CLONE_NEWPID), a child would be the new namespace's first process, and end it. Such
 * a namespace cannot be opened yet. This makes no system call but the loader's own. */
static bool would_start_namespace(void)
{
    return can_open("/proc/thread-self/ns/pid") &&
           !can_open("/proc/thread-self/ns/pid_for_children");
}

/* The child sends no SIGCHLD, and CLONE_VFORK waits for its end without a call that may itself be
 * fatal. Each death denies one more system call, which the next child then does not make. Returns
 * false if no child can start. */
static bool run_trials(const struct system_call *calls, size_t count)
{
    long page = would_start_namespace() ? -EPERM
                                        : sys(mmap, 0, sizeof(long), PROT_READ | PROT_WRITE,
                                              MAP_SHARED | MAP_ANONYMOUS, -1);
    if (page < 0)
        return false;
    volatile long *fatal = (long *)page;
    long children[TRIALS_MAX], child;
    size_t started = 0;
    do {
        *fatal = -1;
        if (!(child = children[started++] = sys(clone, CLONE_VFORK)))
            make_calls(calls, count, fatal);
        if (*fatal >= 0)
            deny(*fatal);
    } while (*fatal >= 0 && started < TRIALS_MAX);
    while (started--) /* only now is it known whether waiting is allowed */
        while (children[started] > 0 && sys(wait4, children[started], 0, __WALL) == -EINTR)
            continue;
    sys(munmap, page, sizeof(long));
    return child > 0;
}

void seccomp_try(long number, const long args[6])
{
    struct system_call call = {.number = number};
    memcpy(call.args, args, sizeof call.args);
    if (trials_are_forbidden || (seccomp_has_filter() && !run_trials(&call, 1)))
        deny(number);
}

bool seccomp_survives(long number, const long args[6])
{
    if (seccomp_denies(number, args))
        return false;
    seccomp_try(number, args);
    bool is_fatal = seccomp_denies(number, args);
    if (is_fatal && filters)
        seccomp_withdraw(filters); /* the newest */
    return !is_fatal;
}

void seccomp_try_all(const struct system_call *calls, size_t count)
{
    for (size_t i = 0; trials_are_forbidden && i < count; i++)
        deny(calls[i].number);
    if (!trials_are_forbidden && seccomp_has_filter())
        run_trials(calls, count);
}

void seccomp_skip_trials(void)
{
    are_all_known = true;
}

void seccomp_visit(void (*visit)(void *context, const void *code, size_t size), void *context)
{
    for (const struct filter *filter = LIST_FIRST(&filters); filter; filter = filter->next)
        if (!filter->is_withdrawn)
            visit(context, filter->code, filter->length * sizeof *filter->code);
}

void seccomp_forget(void)
{
    filters = NULL;
}

void seccomp_forbid_trials(void)
{
    trials_are_forbidden = true;
}

bool seccomp_denies(long number, const long args[6])
{
    if (__atomic_load_n(&all_forbidden, __ATOMIC_ACQUIRE))
        return true;
    for (const struct filter *filter = LIST_FIRST(&filters); filter; filter = filter->next) {
        if (__atomic_load_n(&filter->is_withdrawn, __ATOMIC_RELAXED))
            continue;
        struct seccomp_data call = {
            .nr = (int)number, .arch = ARCH_AUDIT, .instruction_pointer = (uintptr_t)sys_call};
        memcpy(call.args, args, sizeof call.args);
        uint32_t verdict = cbpf_run(filter->code, filter->length, &call);
        uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
        bool fails = action == SECCOMP_RET_ERRNO && verdict & SECCOMP_RET_DATA;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && !fails)
            return true;
    }
    return false;
}

static bool allows_all(const struct system_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (seccomp_denies(calls[i].number, calls[i].args))
            return false;
    return true;
}

bool seccomp_allows_trials(void)
{
    static const struct system_call calls[] = {
        {SYS_mmap, {0, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1}},
        {SYS_clone, {CLONE_VFORK}},
    };
    return !trials_are_forbidden && allows_all(calls, COUNT_OF(calls));
}

bool seccomp_allows_libc(void)
{
    static const struct system_call calls[] = {
        {SYS_openat, {AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}},
        {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}},
        {SYS_mprotect, {0, 0, PROT_READ | PROT_WRITE}},
        {SYS_fcntl, {0, F_GETFD}},
        {.number = SYS_read},
        {.number = SYS_pread64},
        {.number = SYS_lseek},
        {.number = SYS_close},
        {.number = SYS_fstat},
        {.number = SYS_newfstatat},
        {.number = SYS_munmap},
        {.number = SYS_mremap},
        {.number = SYS_madvise},
        {.number = SYS_futex},
        {.number = SYS_rt_sigprocmask},
    };
    return allows_all(calls, COUNT_OF(calls));
}

bool seccomp_allows_planner(void)
{
    static const struct system_call calls[] = {
        {SYS_openat, {AT_FDCWD, 0, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC}},
        {SYS_socket, {AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC}},
        {.number = SYS_connect},
        {.number = SYS_sendmsg},
        {.number = SYS_recvmsg},
        {.number = SYS_ppoll},
        {.number = SYS_getcwd},
        {.number = SYS_sysinfo}, /* for qsort */
        {.number = SYS_faccessat},
        {.number = SYS_faccessat2},
        {.number = SYS_readlinkat},
#ifdef SYS_readlink
        {.number = SYS_readlink},
#endif
    };
    return seccomp_allows_libc() && allows_all(calls, COUNT_OF(calls));
}
