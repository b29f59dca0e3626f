/* wait_rules: which system calls may wait, and for what. The planner patches those, and the probe
 * and whoever reads a thread from outside name their waits by it. Safe in the probe. */
#pragma once
#include "hwprof/format_waits.h"

#include <sys/stat.h>
#include <sys/syscall.h>

/* Newer than some kernel headers, and the same on every CPU. */
enum { CALL_EPOLL_PWAIT2 = 441, CALL_FUTEX_WAITV = 449, CALL_FUTEX_WAIT = 455 };

/* How the kind of a system call's wait is told. */
enum wait_rule {
    WAIT_NEVER,
    WAIT_FUTEX,      /* a lock at the first argument, if the operation is one that waits */
    WAIT_FUTEX_WAIT, /* always that */
    WAIT_SEMAPHORE,
    WAIT_FILE_LOCK,
    WAIT_FCNTL, /* a file lock, if the command is one that waits */
    WAIT_DISK,
    WAIT_FILE,       /* the disk, for the file whose descriptor is the first argument */
    WAIT_PATH,       /* the disk, for the path in the first argument */
    WAIT_PATH_AT,    /* or in the second */
    WAIT_OPEN,       /* by the type of the descriptor that it returns */
    WAIT_DESCRIPTOR, /* by the type of the first argument's */
    WAIT_SOCKET,
    WAIT_POLL,
    WAIT_SELECT,
    WAIT_EPOLL,
    WAIT_EPOLL_CREATE, /* these two do not wait, but change what an epoll_wait is for */
    WAIT_EPOLL_CHANGE,
    WAIT_SLEEP,
    WAIT_UNKNOWN, /* followed so that its wait is not taken for that of a page fault nearby */
};

static inline enum wait_rule wait_rule_of(long number)
{
    /* clang-format off */
    static const uint8_t rules[] = {
        [SYS_futex] = WAIT_FUTEX, [CALL_FUTEX_WAIT] = WAIT_FUTEX_WAIT,
        [CALL_FUTEX_WAITV] = WAIT_SEMAPHORE, [SYS_semop] = WAIT_SEMAPHORE,
        [SYS_semtimedop] = WAIT_SEMAPHORE,
        [SYS_flock] = WAIT_FILE_LOCK, [SYS_fcntl] = WAIT_FCNTL,

        [SYS_sync] = WAIT_DISK, [SYS_msync] = WAIT_DISK, [SYS_io_submit] = WAIT_DISK,
        [SYS_io_getevents] = WAIT_DISK, [SYS_io_pgetevents] = WAIT_DISK,
        [SYS_fsync] = WAIT_FILE, [SYS_fdatasync] = WAIT_FILE, [SYS_sync_file_range] = WAIT_FILE,
        [SYS_syncfs] = WAIT_FILE, [SYS_fallocate] = WAIT_FILE, [SYS_ftruncate] = WAIT_FILE,
        [SYS_readahead] = WAIT_FILE, [SYS_fadvise64] = WAIT_FILE, [SYS_getdents64] = WAIT_FILE,
        [SYS_copy_file_range] = WAIT_FILE,
        [SYS_truncate] = WAIT_PATH,
        [SYS_unlinkat] = WAIT_PATH_AT, [SYS_renameat] = WAIT_PATH_AT,
        [SYS_renameat2] = WAIT_PATH_AT, [SYS_linkat] = WAIT_PATH_AT, [SYS_mkdirat] = WAIT_PATH_AT,
        [SYS_newfstatat] = WAIT_PATH_AT, [SYS_statx] = WAIT_PATH_AT,
        [SYS_openat] = WAIT_OPEN,

        [SYS_read] = WAIT_DESCRIPTOR, [SYS_pread64] = WAIT_DESCRIPTOR,
        [SYS_readv] = WAIT_DESCRIPTOR, [SYS_preadv] = WAIT_DESCRIPTOR,
        [SYS_preadv2] = WAIT_DESCRIPTOR, [SYS_write] = WAIT_DESCRIPTOR,
        [SYS_pwrite64] = WAIT_DESCRIPTOR, [SYS_writev] = WAIT_DESCRIPTOR,
        [SYS_pwritev] = WAIT_DESCRIPTOR, [SYS_pwritev2] = WAIT_DESCRIPTOR,

        [SYS_accept] = WAIT_SOCKET, [SYS_accept4] = WAIT_SOCKET, [SYS_connect] = WAIT_SOCKET,
        [SYS_recvfrom] = WAIT_SOCKET, [SYS_recvmsg] = WAIT_SOCKET, [SYS_recvmmsg] = WAIT_SOCKET,
        [SYS_sendto] = WAIT_SOCKET, [SYS_sendmsg] = WAIT_SOCKET, [SYS_sendmmsg] = WAIT_SOCKET,
        [SYS_ppoll] = WAIT_POLL, [SYS_pselect6] = WAIT_SELECT,
        [SYS_epoll_pwait] = WAIT_EPOLL, [CALL_EPOLL_PWAIT2] = WAIT_EPOLL,
        [SYS_epoll_create1] = WAIT_EPOLL_CREATE, [SYS_epoll_ctl] = WAIT_EPOLL_CHANGE,

        [SYS_nanosleep] = WAIT_SLEEP, [SYS_clock_nanosleep] = WAIT_SLEEP,

        [SYS_wait4] = WAIT_UNKNOWN, [SYS_waitid] = WAIT_UNKNOWN, [SYS_ioctl] = WAIT_UNKNOWN,
        [SYS_rt_sigsuspend] = WAIT_UNKNOWN, [SYS_rt_sigtimedwait] = WAIT_UNKNOWN,
        [SYS_msgrcv] = WAIT_UNKNOWN, [SYS_msgsnd] = WAIT_UNKNOWN,
        [SYS_mq_timedreceive] = WAIT_UNKNOWN, [SYS_mq_timedsend] = WAIT_UNKNOWN,
        [SYS_sendfile] = WAIT_UNKNOWN, [SYS_splice] = WAIT_UNKNOWN,
        [SYS_io_uring_enter] = WAIT_UNKNOWN,
#ifdef SYS_poll /* the older calls, which newer CPUs lack */
        [SYS_poll] = WAIT_POLL, [SYS_select] = WAIT_SELECT, [SYS_epoll_wait] = WAIT_EPOLL,
        [SYS_epoll_create] = WAIT_EPOLL_CREATE, [SYS_open] = WAIT_OPEN, [SYS_creat] = WAIT_OPEN,
        [SYS_unlink] = WAIT_PATH, [SYS_rename] = WAIT_PATH, [SYS_link] = WAIT_PATH,
        [SYS_mkdir] = WAIT_PATH, [SYS_rmdir] = WAIT_PATH, [SYS_stat] = WAIT_PATH,
        [SYS_lstat] = WAIT_PATH, [SYS_pause] = WAIT_UNKNOWN,
#endif
    };
    /* clang-format on */
    return (unsigned long)number < sizeof rules ? (enum wait_rule)rules[number] : WAIT_NEVER;
}

/* For a read or a write. A pipe, a terminal or an eventfd does not tell what is waited for. */
static inline enum hwp_wait_kind wait_kind_of_mode(mode_t mode)
{
    if (S_ISREG(mode) || S_ISBLK(mode) || S_ISDIR(mode))
        return HWP_WAIT_DISK;
    return S_ISSOCK(mode) ? HWP_WAIT_NET : HWP_WAIT_OTHER;
}
