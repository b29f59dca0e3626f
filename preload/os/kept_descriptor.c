#include "preload/os/kept_descriptor.h"

#include "preload/os/syscall.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

/* They take at most an eighth of RLIMIT_NOFILE, at the top of the range, but start no higher than
 * START_MAX: a higher number would only enlarge the descriptor table, which each fork copies. */
enum { SHARE = 8, START_MAX = 7168 };

static unsigned kept_count;

int kept_descriptor_take(int fd)
{
    struct rlimit limit = {0};
    sys(prlimit64, 0, RLIMIT_NOFILE, 0, (long)&limit);
    uint64_t share = limit.rlim_cur / SHARE;
    long copy = -1;
    if (__atomic_add_fetch(&kept_count, 1, __ATOMIC_RELAXED) <= share)
        copy = sys(fcntl, fd, F_DUPFD_CLOEXEC, (long)MIN(limit.rlim_cur - share, START_MAX));
    if (copy <= 0)
        __atomic_sub_fetch(&kept_count, 1, __ATOMIC_RELAXED);
    return copy > 0 ? (int)copy : 0;
}

void kept_descriptor_release(int fd, bool is_ours)
{
    if (is_ours)
        sys(close, fd);
    if (fd)
        __atomic_sub_fetch(&kept_count, 1, __ATOMIC_RELAXED);
}
