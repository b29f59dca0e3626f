// Coroutines switch with longjmp, so calls that look abandoned return after all.
// funcs: step
// build: -O2 -U_FORTIFY_SOURCE
// expect: calls("step") == 2000 and field("step", "open") == field("step", "unwound") == 0
#include "../acceptance/cases/support/case.h"
#include <setjmp.h>
#include <ucontext.h>

enum { COROUTINES = 2, STEPS = 1000 };
static jmp_buf scheduler, suspended[COROUTINES];
static char stacks[COROUTINES][1 << 16];

TARGET long step(int id, long value)
{
    if (!_setjmp(suspended[id]))
        _longjmp(scheduler, 1);
    return value + id + 1;
}

static void coroutine(int id)
{
    long value = 0;
    for (int i = 0; i < STEPS; i++)
        value = step(id, value);
    printf("%d %ld\n", id, value);
    _longjmp(scheduler, 1);
}

static void resume(int id, int round)
{
    static ucontext_t start;
    if (_setjmp(scheduler))
        return;
    if (round)
        _longjmp(suspended[id], 1);
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = sizeof stacks[id]};
    makecontext(&start, (void (*)(void))coroutine, 1, id);
    setcontext(&start);
}

int main(void)
{
    for (int round = 0; round <= STEPS; round++)
        for (int id = 0; id < COROUTINES; id++)
            resume(id, round);
}
