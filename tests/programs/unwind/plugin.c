/* A library that runs for 100 ms in the function NAME. */
#include "tests/programs/sampling/pace.h"

#ifndef NAME
#define NAME in_plugin
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static void NAME(void)
{
    for (long end = pace_cpu_ns() + 100000000; pace_cpu_ns() < end;)
        for (int i = 0; i < 2000000; i++)
            sink++;
}

void run(void);

void run(void)
{
    NAME();
    sink++;
}
