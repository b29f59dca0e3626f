/* A library that refuses perf_event_open, as kernel.perf_event_paranoid=3 does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

typedef long system_call(long number, long a, long b, long c, long d, long e, long f);

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number != SYS_perf_event_open)
        return ((system_call *)dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
    errno = EACCES;
    return -1;
}
