// A signal handler makes its thread's first measured call, at each early instruction of another.
// funcs: work,in_handler
// arch: x86_64
// expect: calls("work") == field("work", "measured") == calls("in_handler") == 300
#define _GNU_SOURCE
#include "../acceptance/cases/support/case.h"
#include "support/context.h"
#include <pthread.h>
#include <signal.h>

static volatile long steps_left;

TARGET long work(long x)
{
    sink += x;
    return x ^ 3;
}

TARGET void in_handler(void)
{
    sink++;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (--steps_left)
        return;
    in_handler();
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static void *call_once(void *unused)
{
    set_trap_flag(TRAP_FLAG);
    long result = work(1);
    while (steps_left)
        continue;
    REQUIRE(result == 2);
    return unused;
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    for (long step = 1; step <= 300; step++) {
        pthread_t thread;
        steps_left = step;
        REQUIRE(!pthread_create(&thread, NULL, call_once, NULL));
        pthread_join(thread, NULL);
    }
}
