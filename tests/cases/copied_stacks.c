// Coroutines share one stack, which is copied out and in while their measured calls are suspended.
// funcs: step
// expect: calls("step") == 30 and field("step", "open") == field("step", "unwound") == 0
#include "../acceptance/cases/support/case.h"
#include <string.h>
#include <ucontext.h>

enum { COROUTINES = 3, STEPS = 10, STACK_BYTES = 1 << 16 };
static char shared[STACK_BYTES], saved[COROUTINES][STACK_BYTES];
static ucontext_t scheduler, contexts[COROUTINES];

TARGET long step(int id, long value)
{
    swapcontext(&contexts[id], &scheduler);
    return value * 3 + id;
}

static void coroutine(int id)
{
    long value = 1;
    for (int i = 0; i < STEPS; i++)
        value = step(id, value);
    printf("%d %ld\n", id, value);
}

static void resume(int id, int round)
{
    memcpy(shared, saved[id], sizeof shared);
    if (!round) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = (stack_t){.ss_sp = shared, .ss_size = sizeof shared};
        contexts[id].uc_link = &scheduler;
        makecontext(&contexts[id], (void (*)(void))coroutine, 1, id);
    }
    swapcontext(&scheduler, &contexts[id]);
    memcpy(saved[id], shared, sizeof shared);
}

int main(void)
{
    for (int round = 0; round <= STEPS; round++)
        for (int id = 0; id < COROUTINES; id++)
            resume(id, round);
}
