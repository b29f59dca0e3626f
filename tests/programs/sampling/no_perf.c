/* A library that refuses perf_event_open, as kernel.perf_event_paranoid=3 does. With YAMA
 * defined, it also denies a process the memory of its parent, as Yama's ptrace_scope 1 does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <sys/types.h>

typedef long system_call(long number, long a, long b, long c, long d, long e, long f);

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number != SYS_perf_event_open)
        return ((system_call *)dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
    errno = EACCES;
    return -1;
}

#ifdef YAMA
pid_t getppid(void);

long process_vm_readv(long pid, long here, long here_count, long there, long there_count,
                      long flags)
{
    if ((pid_t)pid != getppid())
        return syscall(SYS_process_vm_readv, pid, here, here_count, there, there_count, flags);
    errno = EPERM;
    return -1;
}
#endif
