/* The ways from a point into the probe; see preload/go/points.h.
 *
 * At a point r13 is its target, r12 is where it ends, and r14 is the g. r15 is free, and so is xmm15
 * if it is left zero. From arch_go_point to arch_go_point_end r12 and rbp never change, and
 * signals.c relies on that. To an unwinder, the stub returns to r12. */
#include "preload/arch/x86_64/function.inc"
#include "preload/go/arch/x86_64/offsets.h"

#define SPARE_STACKS 16
#define SPARE_STACK_SHIFT 14
#define DWARF_RSP 7
#define DWARF_R12 12
#define DWARF_RIP 16

/* The frame's address is *(register + offset). */
.macro CFA_AT register, offset
    .cfi_escape 0x0f, 3, 0x70 + \register, \offset, 0x06
.endm

/* Each register's place in struct go_registers. */
    .set index, 0
    .irp register, rax, rbx, rcx, rdi, rsi, r8, r9, r10, r11, rdx, rbp, r14, r12
    .set .Lsaved_\register, WORKER_REGISTERS + 8 * index
    .set index, index + 1
    .endr

.macro SAVE registers:vararg
    .irp register, \registers
    mov %\register, .Lsaved_\register(%r13)
    .endr
.endm

.macro RESTORE registers:vararg
    .irp register, \registers
    mov .Lsaved_\register(%r13), %\register
    .endr
.endm

/* Those that the fast path uses. */
#define SCRATCH rax, rcx, rdx, rsi, rdi, r8

#include "preload/go/arch/x86_64/fast_path.inc"

    .text

FUNCTION arch_go_point
    .cfi_def_cfa %rsp, 0
    .cfi_register DWARF_RIP, DWARF_R12
    movq %r13, %xmm15
    test %r14, %r14
    jz .Lno_worker
.Lfind: /* worker_find */
    imul $WORKER_HASH, G_M(%r14), %r15
    shr $WORKER_HASH_SHIFT, %r15
    and $WORKER_BUCKETS - 1, %r15d
    lea go_workers - WORKER_NEXT(%rip), %r13
    lea (%r13, %r15, 8), %r13
    mov G_M(%r14), %r15
.Lnext:
    mov WORKER_NEXT(%r13), %r13
    test %r13, %r13
    jz .Lno_worker
    cmp %r15, WORKER_M(%r13)
    jne .Lnext
    cmpq $0, WORKER_SP(%r13)
    jne .Lno_worker /* a signal handler has interrupted the probe */
    mov %rsp, WORKER_SP(%r13)
    SAVE SCRATCH
    movq %xmm15, %r15
    FAST_PATH .Lin_c
.Lin_c:
    SAVE rbx, r9, r10, r11, rbp, r14, r12
    mov %r13, %rsp
    CFA_AT DWARF_RSP, WORKER_SP
    mov %r13, %rdi
    movq %xmm15, %rsi
    xorps %xmm15, %xmm15
    call go_dispatch
    RESTORE SCRATCH, r9, r10, r11
    mov WORKER_SP(%r13), %rsp
    .cfi_def_cfa %rsp, 0
    movq $0, WORKER_SP(%r13)
    jmp *%r12

/* Takes any free spare stack. The one that this thread holds, if a handler has interrupted it here,
 * is passed over. r15 is its index, and r13 the old stack pointer. */
.Lno_worker:
    xor %r15d, %r15d
.Lnext_stack:
    pause
    inc %r15d
    and $SPARE_STACKS - 1, %r15d
    lock btsl %r15d, spare_stacks_in_use(%rip)
    jc .Lnext_stack
    mov %rsp, %r13
    .cfi_def_cfa %r13, 0
    shl $SPARE_STACK_SHIFT, %r15d
    add spare_stack_first_end(%rip), %r15
    mov %r15, %rsp
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r15
    push %\register
    .endr
    mov %r14, %rdi
    movq %xmm15, %rsi
    call worker_is_added
    pop %r15
    sub spare_stack_first_end(%rip), %r15
    shr $SPARE_STACK_SHIFT, %r15d
    test %al, %al
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    mov %r13, %rsp
    .cfi_def_cfa %rsp, 0
    lock btrl %r15d, spare_stacks_in_use(%rip) /* keeps the zero flag */
    jnz .Lfind
    xorps %xmm15, %xmm15
    jmp *%r12
    LABEL arch_go_point_end
END arch_go_point

/* Go's handler goes on at r10. */
FUNCTION arch_go_signal
    mov %r10, %rcx
    jmp go_handle_signal
END arch_go_signal

/* As go_emit_point writes it, for the site in rsi. */
.macro POINT tag
    lea \tag(%rsi), %r13
    lea 1f(%rip), %r12
    jmp *-\tag(%r13)
1:
.endm

FUNCTION dummy_with_points
    jmp 2f /* as a patched function jumps to its trampoline */
2:
    POINT 0
    POINT 1
    ret
END dummy_with_points

FUNCTION dummy_bare
    ret
END dummy_bare

FUNCTION arch_go_call_dummy
    .irp register, r12, r13, r14, r15
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    mov %rdi, %r14
    lea dummy_with_points(%rip), %rax
    lea dummy_bare(%rip), %rcx
    test %rsi, %rsi
    cmovz %rcx, %rax
1:  call *%rax
    dec %edx
    jnz 1b
    .irp register, r15, r14, r13, r12
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    ret
END arch_go_call_dummy

    .section .rodata
    .p2align 3
zero:
    .quad 0

    .section .data.rel.ro, "aw"
    .p2align 3
spare_stack_first_end:
    .quad spare_stacks + (1 << SPARE_STACK_SHIFT)

    .bss
    .p2align 6
spare_stacks_in_use:
    .zero 64
spare_stacks:
    .zero SPARE_STACKS << SPARE_STACK_SHIFT

    .section .note.GNU-stack, "", @progbits
