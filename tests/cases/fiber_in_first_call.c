// A signal handler switches to a fiber, which is suspended at some instruction of a measured call.
// If that is in the probe, the thread's first call must leave the probe's state alone, and is only
// counted. That holds whether the signal came at its start (`early`), or just before it blocked
// signals to set that state up (`late`).
// funcs: early,late,in_fiber
// arch: x86_64
// env: HWPROF_EVENTS=time-ns
// expect: calls("early") == calls("late") == 40 and calls("in_fiber") == 160
// expect: field("late", "measured") == field("early", "measured") < 40
#define _GNU_SOURCE
#include "../acceptance/cases/support/case.h"
#include "support/context.h"
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

static volatile long steps_left, fiber_steps;
static volatile bool is_late, has_fiber_begun;
static ucontext_t own, fiber;

TARGET long early(long x)
{
    sink += x;
    return x ^ 3;
}

TARGET long late(long x)
{
    sink -= x;
    return x ^ 3;
}

TARGET long in_fiber(long x)
{
    sink += x;
    return x + 1;
}

static void step_through(long (*function)(long), long steps)
{
    steps_left = steps;
    set_trap_flag(TRAP_FLAG);
    long result = function(1);
    while (steps_left)
        continue;
    REQUIRE(result == 2);
}

static void run_fiber(void)
{
    in_fiber(0);
    step_through(in_fiber, fiber_steps);
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    bool is_fiber = has_fiber_begun, is_at_system_call = next[0] == 0x0f && next[1] == 0x05;
    if (--steps_left && (is_fiber || !is_at_system_call))
        return;
    steps_left = 0;
    registers[REG_EFL] &= ~TRAP_FLAG;
    has_fiber_begun = true;
    swapcontext(is_fiber ? &fiber : &own, is_fiber ? &own : &fiber);
}

static void *call_once(void *unused)
{
    static char stack[128 << 10];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &own;
    makecontext(&fiber, run_fiber, 0);
    step_through(is_late ? late : early, is_late ? 1000 : 1);
    swapcontext(&own, &fiber);
    return unused;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGTRAP, &action, NULL);
    for (int round = 0; round < 80; round++) {
        pthread_t thread;
        is_late = round % 2;
        fiber_steps = 1 + round / 2;
        has_fiber_begun = false;
        REQUIRE(!pthread_create(&thread, NULL, call_once, NULL));
        pthread_join(thread, NULL);
    }
}
