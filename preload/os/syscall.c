#include "preload/os/syscall.h"

#include "preload/arch/arch.h"
#include "preload/os/seccomp.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <time.h>

long sys_call(long number, const long args[6])
{
    return seccomp_denies(number, args) ? -EPERM : arch_syscall(number, args);
}

bool sys_read_text(const char *path, char *text, size_t size)
{
    long fd = sys(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? 0 : sys(read, fd, (long)text, (long)size - 1);
    if (fd >= 0)
        sys(close, fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

uint64_t sys_parse_number(const char **text)
{
    uint64_t number = 0;
    while (**text == ' ')
        ++*text;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    return number;
}

bool sys_status(int fd, struct stat *status)
{
    *status = (struct stat){0};
    return fd >= 0 && !sys(newfstatat, fd, (long)"", (long)status, AT_EMPTY_PATH);
}

void sys_descriptor_path(char path[SYS_DESCRIPTOR_PATH_BYTES], const char *folder, uint32_t fd)
{
    static const char thread[] = "/proc/thread-self/";
    char *at = path + sizeof thread - 1;
    memcpy(path, thread, sizeof thread);
    while (*folder)
        *at++ = *folder++;
    *at++ = '/';
    size_t digits = 1;
    for (uint32_t rest = fd; rest > 9; rest /= 10)
        digits++;
    at[digits] = '\0';
    for (uint32_t rest = fd; digits; rest /= 10)
        at[--digits] = (char)('0' + rest % 10);
}

bool sys_read_link(const char *path, char target[PATH_MAX])
{
    long length = sys(readlinkat, AT_FDCWD, (long)path, (long)target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool sys_real_path(const char *path, char resolved[PATH_MAX])
{
    char link[SYS_DESCRIPTOR_PATH_BYTES];
    long fd = sys(openat, AT_FDCWD, (long)path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return false;
    sys_descriptor_path(link, "fd", (uint32_t)fd);
    bool is_read = sys_read_link(link, resolved);
    sys(close, fd);
    return is_read;
}

/* rt_sigprocmask copies the signal set in before it rejects an invalid `how`, so its error tells
 * whether the address is readable. Sandboxes allow this call, and it needs no descriptor. */
long sys_try_read(uintptr_t address)
{
    enum { NO_SUCH_REQUEST = -1 };
    long result = sys(rt_sigprocmask, NO_SUCH_REQUEST, (long)address, 0, sizeof(uint64_t));
    return !address ? -EFAULT : result == -EINVAL ? 0 : result == -EFAULT ? -EFAULT : -EPERM;
}

long sys_try_write(uintptr_t address)
{
    static uint32_t unused;
    long result = sys(futex, (long)&unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, (long)address,
                      FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0));
    return result < 0 ? result : 0;
}

bool sys_children_have_another_namespace(void)
{
    struct stat own = {0}, of_children = {0};
    if (sys(newfstatat, AT_FDCWD, (long)"/proc/thread-self/ns/pid", (long)&own))
        return false;
    sys(newfstatat, AT_FDCWD, (long)"/proc/thread-self/ns/pid_for_children", (long)&of_children);
    return own.st_ino != of_children.st_ino;
}

/* A thread that the injector has borrowed may have a sleep of its own to resume, and the kernel
 * forgets that at any nanosleep. */
void sys_nap(long ns)
{
    struct timespec pause = {.tv_nsec = ns};
    long error = sys(ppoll, 0, 0, (long)&pause);
    if (error && error != -EINTR)
        sys(clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&pause);
}
