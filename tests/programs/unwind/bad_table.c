/* A function whose unwind table divides the lowest number by -1, which traps on x86-64. */
#include <time.h>

static volatile unsigned long sink;

void divides(void (*function)(void));
#ifdef __x86_64__
__asm__(".text\n.type divides, @function\ndivides:\n.cfi_startproc\n"
        /* DW_CFA_def_cfa_expression: DW_OP_const8u 1 << 63, DW_OP_const1s -1, DW_OP_div */
        ".cfi_escape 0x0f, 12, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x09, 0xff, 0x1b\n"
        "push %rbx\ncall *%rdi\npop %rbx\nret\n.cfi_endproc\n.size divides, . - divides\n");
#endif

static void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 20)
        for (int i = 0; i < 20000; i++)
            sink++;
}

int main(void)
{
    divides(spin);
    return 0;
}
