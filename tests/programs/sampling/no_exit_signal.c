/* Starts a process as the library starts its go-between, and keeps it until the sampler has seen
 * it. The argument is the CPU time that it uses, in milliseconds. */
#define _GNU_SOURCE
#include "pace.h"

#include <sched.h>
#include <sys/wait.h>

__attribute__((noinline)) void await_rounds(void)
{
    for (int i = 0; i < 4; i++)
        pace_end_slice();
}

static int child(void *milliseconds)
{
    await_rounds();
    while (pace_cpu_ns() < strtol(milliseconds, NULL, 10) * 1000000)
        continue;
    return 0;
}

int main(int argc, char **argv)
{
    static _Alignas(16) char stack[1 << 18];
    await_rounds();
    pid_t pid =
        clone(child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED, argv[argc - 1]);
    if (waitpid(pid, NULL, __WALL) != pid)
        return 1;
    await_rounds();
    return 0;
}
