/* counted CALLS: on a second thread, calls a function of 402 instructions, 100 of them branch
 * misses and 100 cache misses for the simulated PMU. Then the same inside a region. */
#include "hwprof.h"
#include "tests/acceptance/cases/support/case.h"

#include <pthread.h>

#ifdef __x86_64__
ASM_FUNCTION(inner, "mov $100,%ecx; 1: pause; prefetchnta (%rsp); dec %ecx; jnz 1b; ret");
#else
ASM_FUNCTION(inner, "mov w0,#100; 1: nop; nop; subs w0,w0,#1; b.ne 1b; ret");
#endif
void inner(void);

static void *work(void *calls)
{
    for (long i = 0; i < (long)calls; i++)
        inner();
    for (int i = 0; i < 2; i++) {
        HWPROF_SCOPE("around");
        inner();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    REQUIRE(argc == 2);
    pthread_create(&thread, NULL, work, (void *)strtol(argv[1], NULL, 10));
    pthread_join(thread, NULL);
}
