/* Locks all of its memory, and goes on whether or not that works. */
#include "tests/acceptance/cases/support/case.h"

#include <sys/mman.h>

TARGET void step(void)
{
    sink++;
}

int main(void)
{
    printf("%d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
    for (int i = 0; i < 100000; i++)
        step();
}
