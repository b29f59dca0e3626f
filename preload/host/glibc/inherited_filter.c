#include "preload/host/glibc/inherited_filter.h"

#include "common/util/util.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

static const struct timespec no_wait;

/* Each fails, or does nothing. Arguments that a filter is likely to look at are the real ones. */
static const struct system_call calls[] = {
    /* To reach a monitor, and for details that a recording can do without. */
    {SYS_socket, {AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC}},
    {SYS_bind, {-1}},
    {SYS_listen, {-1}},
    {SYS_connect, {-1}},
    {SYS_setsockopt, {-1, SOL_SOCKET, SO_SNDTIMEO}},
    {SYS_getsockopt, {-1, SOL_SOCKET, SO_PEERCRED}},
    {SYS_sendmsg, {-1}},
    {SYS_recvmsg, {-1}},
    {SYS_ppoll, {0, 0, (long)&no_wait}},
    {SYS_getrandom, {0, 0, GRND_INSECURE}},
    {SYS_prctl, {PR_GET_TSC}},
    {SYS_prctl, {PR_GET_NAME}},
    {SYS_prctl, {PR_GET_CHILD_SUBREAPER}},
    {.number = SYS_uname},
    /* To make a recording, and to measure. */
    {.number = SYS_getpid},
    {SYS_rt_sigprocmask, {SIG_BLOCK, 0, 0, sizeof(uint64_t)}},
    {SYS_rt_sigaction, {SIGBUS, 0, 0, sizeof(uint64_t)}},
    {.number = SYS_getppid},
    {.number = SYS_gettid},
    {.number = SYS_geteuid},
    {.number = SYS_getcwd},
    {SYS_newfstatat, {AT_FDCWD}},
    {SYS_readlinkat, {AT_FDCWD}},
    {SYS_faccessat, {AT_FDCWD}},
    {SYS_mkdirat, {AT_FDCWD}},
    {SYS_renameat2, {AT_FDCWD, 0, AT_FDCWD}},
    {SYS_linkat, {AT_FDCWD, 0, AT_FDCWD}},
    {SYS_unlinkat, {AT_FDCWD}},
    {.number = SYS_truncate},
    {SYS_ftruncate, {-1}},
    {SYS_fstatfs, {-1}},
    {SYS_flock, {-1}},
    {SYS_fcntl, {-1, F_DUPFD_CLOEXEC}},
    {SYS_pread64, {-1}},
    {SYS_pwrite64, {-1}},
    {SYS_prlimit64, {0, RLIMIT_NOFILE}},
    {SYS_getdents64, {-1}},
    {SYS_mremap, {0, 0, 0, MREMAP_MAYMOVE}},
    {SYS_madvise, {0, 0, MADV_WIPEONFORK}},
    {SYS_getrusage, {RUSAGE_THREAD}},
    {SYS_clock_gettime, {CLOCK_MONOTONIC}},
    {SYS_clock_nanosleep, {CLOCK_MONOTONIC}},
    {.number = SYS_sigaltstack},
    {.number = SYS_tgkill},
};

/* Where the previous program has forbidden trials, the first group is denied, and the second is
 * trusted to make a recording that says so. */
void inherited_filter_try(void)
{
    size_t first_group = 0;
    while (calls[first_group].number != SYS_getpid)
        first_group++;
    seccomp_try_all(calls, seccomp_allows_trials() ? COUNT_OF(calls) : first_group);
}
