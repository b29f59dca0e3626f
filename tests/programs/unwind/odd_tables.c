/* Functions with odd unwind tables. One divides the lowest number by -1, which traps on x86-64. The
 * other keeps its frame's address in the red zone. */
#include "tests/programs/sampling/pace.h"

static volatile unsigned long sink;

void divides(void (*function)(void));
void in_red_zone(long rounds);
#ifdef __x86_64__
__asm__(".text\n.type in_red_zone, @function\nin_red_zone:\n.cfi_startproc\n"
        "mov %rsp, %rax\n.cfi_def_cfa_register %rax\nsub $256, %rsp\nmov %rax, -8(%rsp)\n"
        /* DW_CFA_def_cfa_expression: DW_OP_breg7 -8, DW_OP_deref, DW_OP_plus_uconst 8 */
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n1: dec %rdi\njnz 1b\n"
        "movq $0, -8(%rsp)\nmov %rax, %rsp\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc\n"
        ".size in_red_zone, . - in_red_zone\n");
__asm__(".text\n.type divides, @function\ndivides:\n.cfi_startproc\n"
        /* DW_CFA_def_cfa_expression: DW_OP_const8u 1 << 63, DW_OP_const1s -1, DW_OP_div */
        ".cfi_escape 0x0f, 12, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x09, 0xff, 0x1b\n"
        "push %rbx\ncall *%rdi\npop %rbx\nret\n.cfi_endproc\n.size divides, . - divides\n");
#endif

static void spin(void)
{
    while (pace_cpu_ns() < 50000000)
        for (int i = 0; i < 20000; i++)
            sink++;
}

int main(void)
{
    divides(spin);
    while (pace_cpu_ns() < 100000000)
        in_red_zone(1000000);
    return 0;
}
