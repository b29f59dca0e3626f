/* The assembly fast path of heap.c, for functions that take their arguments as malloc and free do.
 * r11 is the site. While the function runs, the stack holds the size. */
#include "preload/probe/arch/offsets.h"
#include "preload/probe/arch/x86_64/frame.inc"
#include "preload/collect/heap_balance.h"
#include "preload/collect/heap_blocks.h"
#include "preload/collect/heap_odds.h"

/* These two go back to label 4 if the live heap has work to do. They change only rax and the flags. */
.macro ASK_FILTER /* heap_blocks_may_have */
    cmpq $0, heap_filter(%rip)
    je 5f
    mov %rdi, %rax
    shr $HEAP_FILTER_BITS, %rax
    xor %rdi, %rax
    shr $HEAP_FILTER_LOW_SHIFT, %rax
    and $(1 << HEAP_FILTER_BITS) - 1, %eax
    add heap_filter(%rip), %rax
    cmpb $0, (%rax)
    jne 4b
5:
.endm

/* The random number is used up only if the block is passed over, so that C draws it again. */
.macro DRAW
    mov heap_odds(%rip), %rax
    test %rax, %rax
    jz 5f
    mov %rcx, -40(%rsp)
    mov %rdx, -48(%rsp)
    mov (%rsp), %ecx /* heap_odds_stratum */
    imul $HEAP_HASH, %ecx, %edx
    shr $32 - HEAP_STRATUM_BITS, %edx
    mov HEAP_ODDS_CALLERS(%rax,%rdx,4), %edx
    sub %ecx, %edx
    cmp $HEAP_LONGEST_OFFSET, %edx /* may_read */
    ja 6f
    mov %esp, %ecx
    and $HEAP_STACK_PAGE - 1, %ecx
    add %edx, %ecx
    cmp $HEAP_STACK_PAGE - 8, %ecx
    ja 8f
7:  imul $HEAP_HASH, (%rsp,%rdx), %ecx
    add (%rsp), %ecx
6:  mov %rdi, %rdx
    or $1, %rdx
    lzcnt %rdx, %rdx /* size_class */
    shl $24, %edx
    add %edx, %ecx
    movzwl %sp, %edx
    shl $8, %edx
    add %edx, %ecx
    imul $HEAP_HASH, %ecx, %ecx
    shr $32 - HEAP_STRATUM_BITS, %ecx
    mov HEAP_ODDS_INTERVALS(%rax,%rcx,4), %ecx /* heap_odds_draw */
    mov heap_random@gottpoff(%rip), %rax
    mov %fs:4(%rax), %edx
    imul %rdx, %rcx
    shr $32, %rcx
    cmp %rdi, %rcx
    mov -40(%rsp), %rcx
    mov -48(%rsp), %rdx
    jbe 4b
    movabs $HEAP_RANDOM_MULTIPLIER, %rdx
    imul %fs:(%rax), %rdx
    inc %rdx
    mov %rdx, %fs:(%rax)
    mov -48(%rsp), %rdx
5:
.endm

/* The rest of DRAW's may_read, for an offset in rdx that leads out of the stack pointer's page. */
.macro ASK_STACK
8:  mov heap_stack@gottpoff(%rip), %rcx
    cmp %fs:HEAP_STACK_LOW(%rcx), %rsp
    jb 9f
    mov %fs:HEAP_STACK_TOP(%rcx), %rcx
    sub %rdx, %rcx
    cmp %rcx, %rsp
    jl 7b /* signed, since the top is 0 while nothing is known */
9:  mov (%rsp), %ecx
    jmp 6b
.endm

/* Calls the hooked function, or jumps to it if the call is not to be counted. A thread's first call,
 * a free that must compare the balances, and a block of the live heap go to the C handlers through
 * arch_hook instead. After the call, rcx is the thread's balance and rdx is the first argument; the
 * values that those two registers must get back lie in the red zone. */
.macro CALL_OUTERMOST frees
    PERSONALITY personality_of_hooks
    mov %rax, -32(%rsp)
    mov thread_balance@gottpoff(%rip), %rax
    mov %fs:(%rax), %rax
    test %rax, %rax
    jz 4f
.if \frees
    cmpq $0, BALANCE_CREDIT(%rax)
    jle 4f
.endif
    mov probe_locals@gottpoff(%rip), %rax
    cmpb $0, %fs:TLS_IN_COUNTED_CALL(%rax)
    jne 1f
    cmpb $0, %fs:TLS_IN_LIBRARY(%rax)
    je 2f
1:  mov -32(%rsp), %rax
    jmp *SITE_RESUME(%r11)
4:  mov -32(%rsp), %rax
    jmp arch_hook
2:
.if \frees
    ASK_FILTER
.else
    DRAW
.endif
    mov probe_locals@gottpoff(%rip), %rax
    movb $1, %fs:TLS_IN_COUNTED_CALL(%rax)
    mov -8(%rsp), %rax
    mov %rax, -24(%rsp) /* where the entry stub looks for r11, after the call */
    mov -32(%rsp), %rax
    push %rdi
    .cfi_adjust_cfa_offset 8
    call *SITE_RESUME(%r11)
    mov %rcx, -8(%rsp)
    mov %rdx, -16(%rsp)
    pop %rdx
    .cfi_adjust_cfa_offset -8
    mov probe_locals@gottpoff(%rip), %rcx
    movb $0, %fs:TLS_IN_COUNTED_CALL(%rcx)
    mov thread_balance@gottpoff(%rip), %rcx
    mov %fs:(%rcx), %rcx
.endm

/* Loads the thread's counters into rcx, or jumps to RETURN if it has made no measured call. */
.macro LOAD_SOFTWARE_COUNTERS
    cmpl $GUARD_PHASE_IDLE, fork_guard + GUARD_PHASE(%rip) /* thread_software_counters */
    jb 3f
    mov probe_locals@gottpoff(%rip), %rcx
    mov %fs:TLS_FAST_SOFTWARE_COUNTERS(%rcx), %rcx
    jrcxz 3f
.endm

.macro RETURN
3:  mov -16(%rsp), %rcx
    mov -24(%rsp), %rdx
    ret
.endm

    .text
FUNCTION arch_hook_allocate
    CALL_OUTERMOST frees=0
    test %rax, %rax
    jz 3f
    incq BALANCE_ALLOCS(%rcx)
    incq BALANCE_CREDIT(%rcx)
    LOAD_SOFTWARE_COUNTERS
    incq SOFTWARE_ALLOCS(%rcx)
    add %rdx, SOFTWARE_ALLOC_BYTES(%rcx)
    RETURN
    ASK_STACK
END arch_hook_allocate

FUNCTION arch_hook_free
    CALL_OUTERMOST frees=1
    test %rdx, %rdx
    jz 3f
    incq BALANCE_FREES(%rcx)
    decq BALANCE_CREDIT(%rcx)
    LOAD_SOFTWARE_COUNTERS
    incq SOFTWARE_FREES(%rcx)
    RETURN
END arch_hook_free

    .section .note.GNU-stack, "", @progbits
