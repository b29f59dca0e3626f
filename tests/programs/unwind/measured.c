/* Calls a function so short that much of its time is in a trampoline, a thunk or the probe. */
#include <stdlib.h>
#include <time.h>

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
    clock_t end = clock() + (argc > 1 ? strtol(argv[1], NULL, 10) : 300) * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (int i = 0; i < 100; i++)
            request();
}
