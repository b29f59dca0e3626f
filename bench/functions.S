/* functions: the functions under test. In assembly they are the same under every compiler, and
 * 10,000 of them build at once. */

#ifdef __x86_64__
#define WORK imul $0x12345, %rdi, %rax; add $7, %rax
#define CALL call
#define ENTER sub $8, %rsp; .cfi_adjust_cfa_offset 8
#define LEAVE add $8, %rsp; .cfi_adjust_cfa_offset -8
#else
#define WORK add x0, x0, x0, lsl 3; add x0, x0, 7
#define CALL bl
#define ENTER str x30, [sp, -16]!; .cfi_adjust_cfa_offset 16; .cfi_rel_offset x30, 0
#define LEAVE ldr x30, [sp], 16; .cfi_adjust_cfa_offset -16; .cfi_restore x30
#endif

.macro begin name
    .p2align 4
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro finish name
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

.macro define name
    begin \name
    WORK
    finish \name
.endm

/* Applies `action` to many_ABCD, for every A among the digits of `thousands`, and so on. */
.macro each action, thousands, hundreds, tens
    .irpc a, \thousands
    .irpc b, \hundreds
    .irpc c, \tens
    .irpc d, 0123456789
    \action many_\a\b\c\d
    .endr
    .endr
    .endr
    .endr
.endm

/* Direct calls, since one indirect call with 1,000 targets would time the branch predictor. */
.macro caller name, thousands, hundreds, tens
    begin \name
    ENTER
    each CALL, \thousands, \hundreds, \tens
    LEAVE
    finish \name
.endm

    .text
    define tiny
    each define, 0123456789, 0123456789, 0123456789
    caller call_10, 0, 0, 0
    caller call_1000, 0, 0123456789, 0123456789
    caller call_10000, 0123456789, 0123456789, 0123456789

    .section .note.GNU-stack, "", %progbits
