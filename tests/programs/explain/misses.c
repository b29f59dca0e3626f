/* misses CAUSE: for the simulated PMU, which counts `prefetchnta` as a cache miss and `pause` as a
 * branch miss. One call of request() in 20 runs a second loop. */
// arch: x86_64
#include <stdio.h>
#include <string.h>

#define LOOP(rounds, body)                                                                         \
    __asm__ volatile("mov $" #rounds ", %%ecx; 1: " body "; dec %%ecx; jnz 1b" ::: "ecx", "cc")

enum cause { NONE, CACHE, BRANCH, LONGER };

__attribute__((noipa)) static void request(enum cause cause)
{
    LOOP(2, "prefetchnta (%%rsp); pause");
    LOOP(20, "nop");
    if (cause == CACHE)
        LOOP(700, "prefetchnta (%%rsp)");
    if (cause == BRANCH)
        LOOP(700, "pause");
    if (cause == LONGER)
        LOOP(700, "nop");
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"none", "cache", "branch", "loop"};
    enum cause cause = NONE;
    while (argc > 1 && cause < LONGER && strcmp(argv[1], names[cause]) != 0)
        cause++;
    for (int i = 1; i <= 60; i++)
        request(i % 20 ? NONE : cause);
    puts("done");
}
