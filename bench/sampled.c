/* sampled STEPS: fixed work below a stack of some 8 KB, as a server's is. Prints how long it took.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DEPTH = 24, FRAME_BYTES = 320 };

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double queued_ms(void)
{
    char line[96] = "", *at = line;
    FILE *file = fopen("/proc/self/schedstat", "re");
    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    fclose(file);
    strtod(at, &at);
    return strtod(at, NULL) / 1e6;
}

/* One chain of dependent instructions, whose speed a neighbour on the core hardly changes. */
__attribute__((noinline)) static uint64_t mix(uint64_t value)
{
    for (int i = 0; i < 1000; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
    return value;
}

__attribute__((noinline)) static uint64_t descend(int depth, uint64_t value)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 1;
    value = depth ? descend(depth - 1, value) : mix(value);
    return value + (uint64_t)frame[0];
}

int main(int argc, char **argv)
{
    uint64_t value = 1;
    double start_ms = now_ms(), queued_before_ms = queued_ms();
    for (long step = argc > 1 ? strtol(argv[1], NULL, 10) : 0; step > 0; step--)
        value = descend(DEPTH, value);
    double ms = now_ms() - start_ms;
    printf("ms %.3f\nqueued %.3f\nvalue %lu\n", ms, queued_ms() - queued_before_ms, value);
}
