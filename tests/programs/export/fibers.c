/* Two calls that overlap on one thread, with neither inside the other. */
#include <ucontext.h>
#include <unistd.h>

static ucontext_t main_context, first_context, second_context;
static char stacks[2][65536];

__attribute__((noipa)) void first(void)
{
    usleep(1000);
    swapcontext(&first_context, &second_context);
    usleep(1000);
}

__attribute__((noipa)) void second(void)
{
    usleep(1000);
    swapcontext(&second_context, &first_context);
    usleep(1000);
}

static void prepare(ucontext_t *context, void (*function)(void), void *stack, ucontext_t *next)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stacks[0]};
    context->uc_link = next;
    makecontext(context, function, 0);
}

int main(void)
{
    prepare(&first_context, first, stacks[0], &second_context);
    prepare(&second_context, second, stacks[1], &main_context);
    return swapcontext(&main_context, &first_context);
}
