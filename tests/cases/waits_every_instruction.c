// A signal lands on every instruction of the hooks around a system call. Its handler can walk the
// stack from there, and can make system calls itself.
// funcs: exchange
// arch: x86_64
// env: HWPROF_EVENTS=waits
// expect: field("exchange", "measured") == 3 and field("exchange", "open") == 0
#define _GNU_SOURCE
#include "../acceptance/cases/support/case.h"
#include "support/context.h"
#include <errno.h>
#include <execinfo.h>
#include <signal.h>

enum { DEPTH_MAX = 64 };
static void *outermost;
static long steps;
static int ends[2];
static volatile int reenters;

TARGET void exchange(long trap_flag)
{
    char byte = 0;
    errno = EDOM;
    set_trap_flag(trap_flag);
    REQUIRE(write(ends[1], "x", 1) == 1 && !usleep(100) && read(ends[0], &byte, 1) == 1);
    set_trap_flag(0);
    REQUIRE(byte == 'x' && errno == EDOM);
}

static void *find_outermost(void)
{
    void *frames[DEPTH_MAX];
    return frames[backtrace(frames, DEPTH_MAX) - 1];
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    steps++;
    REQUIRE(find_outermost() == outermost);
    if (reenters)
        REQUIRE(!write(ends[1], "", 0));
}

int main(void)
{
    outermost = find_outermost();
    REQUIRE(!pipe(ends));
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    exchange(0);
    exchange(TRAP_FLAG);
    reenters = 1;
    exchange(TRAP_FLAG);
    REQUIRE(steps > 40);
}
