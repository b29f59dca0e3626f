/* A library that runs for 100 ms in the function NAME. */
#include <time.h>

#ifndef NAME
#define NAME in_plugin
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static void NAME(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (int i = 0; i < 2000000; i++)
            sink++;
}

void run(void);

void run(void)
{
    NAME();
    sink++;
}
