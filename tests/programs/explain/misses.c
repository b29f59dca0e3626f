/* For the simulated PMU, which counts `prefetchnta` as a cache miss and `pause` as a branch miss.
 * Each function but the first runs a second loop in one of its 20 calls. */
// arch: x86_64
#include <stdio.h>

#define LOOP(rounds, body)                                                                         \
    __asm__ volatile("mov $" #rounds ", %%ecx; 1: " body "; dec %%ecx; jnz 1b" ::: "ecx", "cc")

#define REQUEST(name, planted)                                                                     \
    __attribute__((noipa)) static void name(int slow)                                              \
    {                                                                                              \
        LOOP(2, "prefetchnta (%%rsp); pause");                                                     \
        LOOP(20, "nop");                                                                           \
        if (slow)                                                                                  \
            LOOP(1000, planted);                                                                   \
    }

REQUEST(request_none, "nop")
REQUEST(request_cache, "prefetchnta (%%rsp)")
REQUEST(request_branch, "pause")
REQUEST(request_loop, "nop")

int main(void)
{
    for (int i = 0; i < 20; i++) {
        request_none(0);
        request_cache(i == 10);
        request_branch(i == 10);
        request_loop(i == 10);
    }
    puts("done");
}
