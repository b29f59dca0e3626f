/* Calls a function so short that much of its time is in a trampoline, a thunk or the probe. */
#include "tests/programs/sampling/pace.h"

#include <stdlib.h>

static volatile unsigned long sink = 7;

/* The division is among its first five bytes, so it is moved to the trampoline. */
unsigned long moved(unsigned long divisor);
#ifdef __x86_64__
__asm__(".text\n.globl moved\n.type moved, @function\nmoved:\n.cfi_startproc\n"
        "xor %edx, %edx\ndiv %rdi\nret\n.cfi_endproc\n.size moved, . - moved\n");
#else
__attribute__((noipa)) unsigned long moved(unsigned long divisor)
{
    return sink / divisor;
}
#endif

__attribute__((noipa)) static void inside(void)
{
    for (int i = 0; i < 40; i++)
        sink += moved(3);
    for (int i = 0; i < 1000; i++)
        sink++;
}

__attribute__((noipa)) static void request(void)
{
    inside();
    sink++;
}

int main(int argc, char **argv)
{
    long end_ns = pace_cpu_ns() + (argc > 1 ? strtol(argv[1], NULL, 10) : 300) * 1000000;
    while (pace_cpu_ns() < end_ns)
        for (int i = 0; i < 100; i++)
            request();
}
