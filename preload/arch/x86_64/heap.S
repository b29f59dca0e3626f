/* What hooks/heap.c does for the commonest functions of an allocator, without the way through C.
 * r11 is the site. While the function runs, the stack holds the size. */
#include "preload/arch/offsets.h"
#include "preload/arch/x86_64/frame.inc"

/* Calls the function, unless it is not to be counted. Then rcx is the tallies, rdx is spare, and the
 * caller's values of both lie under the stack pointer. */
.macro CALL_OUTERMOST
    PERSONALITY unwind_hooked_call
    mov %rax, -32(%rsp)
    mov tls@gottpoff(%rip), %rax
    cmpb $0, %fs:TLS_TALLYING(%rax)
    jne 1f
    cmpq $0, %fs:TLS_COMMON_TALLIES(%rax)
    jne 2f
1:  mov -32(%rsp), %rax
    jmp *SITE_RESUME(%r11)
2:  movb $1, %fs:TLS_TALLYING(%rax)
    mov -8(%rsp), %rax
    mov %rax, -24(%rsp) /* where the head looks for r11, after the call */
    mov -32(%rsp), %rax
    push %rdi
    .cfi_adjust_cfa_offset 8
    call *SITE_RESUME(%r11)
    mov %rcx, -8(%rsp)
    mov %rdx, -16(%rsp)
    pop %rdx
    .cfi_adjust_cfa_offset -8
    mov tls@gottpoff(%rip), %rcx
    movb $0, %fs:TLS_TALLYING(%rcx)
    mov %fs:TLS_COMMON_TALLIES(%rcx), %rcx
    jrcxz 3f
.endm

.macro RETURN
3:  mov -16(%rsp), %rcx
    mov -24(%rsp), %rdx
    ret
.endm

    .text
FUNCTION arch_hook_allocate
    CALL_OUTERMOST
    test %rax, %rax
    jz 3f
    incq TALLY_ALLOCS(%rcx)
    add %rdx, TALLY_ALLOC_BYTES(%rcx)
    RETURN
END arch_hook_allocate

FUNCTION arch_hook_free
    CALL_OUTERMOST
    test %rdx, %rdx
    jz 3f
    incq TALLY_FREES(%rcx)
    RETURN
END arch_hook_free

    .section .note.GNU-stack, "", @progbits
