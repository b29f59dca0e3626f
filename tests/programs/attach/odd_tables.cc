// For AArch64: waits for a line of input in places that the unwind tables do not describe well.
// It answers "in" before each wait, and says at the end how it came through.
#include <alloca.h>
#include <cstdio>
#include <unistd.h>

extern "C" {
void call_without_table(void (*function)());
bool wait_with_zero_signature(const char *answer, char *line);
}

// wait_with_zero_signature calls wait_in_prologue only if that will sign its return address with
// zeros. The latter's table tells of the signature late, as clang's synchronous tables do.
asm(R"(
    .type call_without_table, %function
call_without_table:
    stp x29, x30, [sp, #-16]!
    blr x0
    ldp x29, x30, [sp], #16
    ret
    .size call_without_table, . - call_without_table

    .type wait_with_zero_signature, %function
wait_with_zero_signature:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset 29, -16
    .cfi_offset 30, -8
    adr x17, 1f
    mov x16, sp
    hint #8 // pacia1716
    lsr x3, x17, #48
    cbnz x3, 1f
    bl wait_in_prologue
1:  cmp x3, #0
    cset x0, eq
    ldp x29, x30, [sp], #16
    ret
    .cfi_endproc
    .size wait_with_zero_signature, . - wait_with_zero_signature

    .type wait_in_prologue, %function
wait_in_prologue:
    .cfi_startproc
    hint #25 // paciasp
    mov x9, x1
    mov x1, x0
    mov x0, #1
    mov x2, #3
    mov x8, #64 // write
    svc #0
    mov x0, #0
    mov x1, x9
    mov x2, #1
    mov x8, #63 // read
    svc #0
    .cfi_negate_ra_state
    hint #29 // autiasp
    .cfi_negate_ra_state
    ret
    .cfi_endproc
    .size wait_in_prologue, . - wait_in_prologue
)");

static char line;

static void wait_for_line()
{
    if (write(STDOUT_FILENO, "in\n", 3) < 0 || read(STDIN_FILENO, &line, 1) < 0)
        _exit(1);
}

extern "C" __attribute__((noipa)) void wait_and_throw()
{
    call_without_table(wait_for_line);
    throw 7;
}

int main()
{
    while (!wait_with_zero_signature("in\n", &line))
        *static_cast<volatile char *>(alloca(1)) = 0; // for another signature
    wait_for_line();
    try {
        wait_and_throw();
    } catch (int) {
        return puts("caught") < 0;
    }
    return 1;
}
