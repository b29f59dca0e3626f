/* shares ROUNDS [paced]: spends its time in four known places, and prints what it measured of each.
 */
#include "pace.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile uint64_t sink;

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#define SPIN(steps)                                                                                \
    for (uint64_t step = 0; step < (steps); step++)                                                \
    (sink = sink * 3 + step)

__attribute__((noinline)) void large(void)
{
    SPIN(9000000);
}

__attribute__((noinline)) void small(void)
{
    SPIN(2000001);
}

__attribute__((always_inline)) static inline void inlined(void)
{
    SPIN(4000002);
}

__attribute__((noinline)) void host(void)
{
    inlined();
    sink++;
}

__attribute__((noinline)) void nap(void)
{
    nanosleep(&(struct timespec){0, 6000000}, NULL);
    sink++;
}

int main(int argc, char **argv)
{
    struct {
        const char *name;
        void (*run)(void);
        clockid_t clock;
        uint64_t ns;
    } places[] = {{"large", large, CLOCK_THREAD_CPUTIME_ID, 0},
                  {"small", small, CLOCK_THREAD_CPUTIME_ID, 0},
                  {"inlined", host, CLOCK_THREAD_CPUTIME_ID, 0},
                  {"nap", nap, CLOCK_MONOTONIC, 0}};
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round; round--) {
        for (int i = 0; i < 4; i++) {
            uint64_t before = read_ns(places[i].clock);
            places[i].run();
            places[i].ns += read_ns(places[i].clock) - before;
        }
        if (argc > 2)
            pace_end_slice();
    }
    for (int i = 0; i < 4; i++)
        printf("%s %lu\n", places[i].name, places[i].ns);
    printf("cpu %lu\n", read_ns(CLOCK_PROCESS_CPUTIME_ID));
}
