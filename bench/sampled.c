/* sampled STEPS: equal steps below a stack of some 8 KB, as a server's is. Prints
 *
 *     ms N      the elapsed time
 *     lost N    the time in interrupts, in stops and behind other threads, in percent of the rest
 *
 * The latter is the excess of each step that takes much longer than the quickest of late. So the
 * processor's speed, which drifts by more than a sampler costs, does not matter. Being off the CPU
 * for long is taken for another program's doing. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum { DEPTH = 24, FRAME_BYTES = 320, RECENT_STEPS = 256, LONGEST_GAP_NS = 500000 };

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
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
    uint64_t value = 1, lost_ns = 0, worked_ns = 1, start_ns = now_ns(), before_ns = start_ns;
    uint64_t usual_ns = LONGEST_GAP_NS, quickest_ns = LONGEST_GAP_NS;
    for (long step = argc > 1 ? strtol(argv[1], NULL, 10) : 0; step > 0; step--) {
        value = descend(DEPTH, value);
        uint64_t ns = now_ns() - before_ns;
        before_ns += ns;
        quickest_ns = MIN(quickest_ns, ns);
        if (step % RECENT_STEPS == 0) {
            usual_ns = quickest_ns;
            quickest_ns = LONGEST_GAP_NS;
        }
        bool has_gap = ns > usual_ns + usual_ns / 2;
        worked_ns += has_gap ? usual_ns : ns;
        lost_ns += has_gap && ns < LONGEST_GAP_NS ? ns - usual_ns : 0;
    }
    printf("ms %.3f\nlost %.3f\nvalue %lu\n", (double)(before_ns - start_ns) / 1e6,
           100.0 * (double)lost_ns / (double)worked_ns, value);
}
