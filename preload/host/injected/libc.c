#include "preload/host/injected/injected.h"

#include "preload/os/syscall.h"
#include "preload/os/thread_local.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

char **environ;
uintptr_t __pointer_chk_guard; /* glibc's, which hides the addresses in a jmp_buf on AArch64 */

static const Elf64_auxv_t *auxiliary_vector;
static THREAD_LOCAL int error_number;

void libc_start(const Elf64_auxv_t *vector, char **environment)
{
    auxiliary_vector = vector;
    environ = environment;
    __pointer_chk_guard = ((const uintptr_t *)getauxval(AT_RANDOM))[1];
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
unsigned long getauxval(unsigned long type)
{
    const Elf64_auxv_t *entry = auxiliary_vector;
    while (entry->a_type != AT_NULL && entry->a_type != type)
        entry++;
    return entry->a_un.a_val;
}

char *getenv(const char *name)
{
    size_t length = strlen(name);
    for (char **variable = environ; *variable; variable++)
        if (!strncmp(*variable, name, length) && (*variable)[length] == '=')
            return *variable + length + 1;
    return NULL;
}

int *__errno_location(void)
{
    return &OF_THIS_THREAD(error_number);
}

const char *strerrordesc_np(int error)
{
    static const char *const texts[] = {
        [EPERM] = "Operation not permitted",
        [ENOENT] = "No such file or directory",
        [ENOMEM] = "Cannot allocate memory",
        [EACCES] = "Permission denied",
        [EINVAL] = "Invalid argument",
        [EMFILE] = "Too many open files",
        [ENOSPC] = "No space left on device",
        [EROFS] = "Read-only file system",
        [ENOSYS] = "Function not implemented",
        [EAFNOSUPPORT] = "Address family not supported by protocol",
        [ECONNREFUSED] = "Connection refused",
    };
    bool is_known = error > 0 && (size_t)error < sizeof texts / sizeof *texts && texts[error];
    return is_known ? texts[error] : "The system call failed";
}

static long as_libc(long result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

int open(const char *path, int flags, ...)
{
    return (int)as_libc(sys(openat, AT_FDCWD, (long)path, flags, S_IRUSR | S_IWUSR));
}

int fcntl(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    return (int)as_libc(sys(fcntl, fd, command, argument));
}

int close(int fd)
{
    return (int)as_libc(sys(close, fd));
}

ssize_t read(int fd, void *bytes, size_t size)
{
    return as_libc(sys(read, fd, (long)bytes, (long)size));
}

int stat(const char *path, struct stat *status)
{
    return (int)as_libc(sys(newfstatat, AT_FDCWD, (long)path, (long)status));
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    return (int)as_libc(sys(clock_gettime, clock, (long)now));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
