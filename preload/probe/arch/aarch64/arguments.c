/* The registers of arguments and results on AArch64; see argument_values.h. */
#include "preload/probe/argument_values.h"

/* fmov x0, dN, as a word: the core is assembled without the floating-point instructions. */
#define D(n)                                                                                       \
    case n:                                                                                        \
        __asm__ volatile(".inst 0x9e660000 | (" #n " << 5); mov %0, x0" : "=r"(bits) : : "x0");    \
        break

uint64_t arch_float_argument(unsigned number)
{
    uint64_t bits = 0;
    switch (number) {
        D(0);
        D(1);
        D(2);
        D(3);
        D(4);
        D(5);
        D(6);
        D(7);
    default:
        break;
    }
    return bits;
}

const uintptr_t *arch_integer_arguments(const struct registers *registers)
{
    return registers->x;
}

void arch_integer_results(const struct registers *registers, uintptr_t results[2])
{
    results[0] = registers->x[0];
    results[1] = registers->x[1];
}

/* There is no assembly fast path. */
arch_stub *arch_stub_for_word(arch_stub *stub, struct site_arguments *arguments)
{
    (void)stub, (void)arguments;
    return NULL;
}
