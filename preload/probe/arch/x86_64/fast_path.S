/* The assembly fast path; see preload/probe/fast_asm.h. It is assembled once for each number of
 * hardware `counters` and each event index that can be the `first` of them. With a `first` of 0 the
 * counters may be any events, which costs four more instructions for each.
 *
 * It saves the few registers that it uses in the red zone, which holds nothing live at either end
 * of a call and which signal handlers leave alone. It hands any call that it cannot handle to
 * stubs.S. Throughout:
 *
 *     rsi  the thread      rdi  the frame      r8  the thread's hwp_thread (meter.stored)
 *     r11  the site, at the entry */
#include "preload/os/thread_local.h"
#include "preload/probe/arch/offsets.h"
#include "preload/probe/arch/x86_64/fast_thread.inc"
#include "preload/probe/arch/x86_64/frame.inc"
#include "preload/probe/arch/x86_64/word_offsets.h"

#define COUNTER(member) THREAD_COUNTERS + COUNTER_BYTES * \i + member(%rsi)

/* Prepares `index` for FROM_EVENT and TO_EVENT. */
.macro FIND_EVENT i, index
    .if first == 0
    movzbq COUNTER(COUNTER_EVENT_OFFSET), \index
    .endif
.endm

/* An operation on counter i's element of an array by event. */
.macro FROM_EVENT operation, array, base, i, index, register
    .if first
    \operation \array + 8 * (first + \i)(\base), \register
    .else
    \operation \array(\base, \index), \register
    .endif
.endm

.macro TO_EVENT operation, register, array, base, i, index, words=1
    .if first
    \operation \register, \array + 8 * \words * (first + \i)(\base)
    .else
    \operation \register, \array(\base, \index, \words)
    .endif
.endm

.macro SAVE_SCRATCH
    mov %rax, -16(%rsp)
    mov %rcx, -24(%rsp)
    mov %rdx, -32(%rsp)
    mov %rsi, -40(%rsp)
    mov %rdi, -48(%rsp)
    mov %r8, -56(%rsp)
    .if counters | keeps_word
    mov %r9, -64(%rsp)
    .endif
.endm

.macro RESTORE_SCRATCH
    mov -16(%rsp), %rax
    mov -24(%rsp), %rcx
    mov -32(%rsp), %rdx
    mov -40(%rsp), %rsi
    mov -48(%rsp), %rdi
    mov -56(%rsp), %r8
    .if counters | keeps_word
    mov -64(%rsp), %r9
    .endif
.endm

.macro EACH_COUNTER step, id=0
    .irp i, 0, 1, 2, 3
    .if \i < counters
    \step \i, \id
    .endif
    .endr
.endm

/* tls.fast_thread. It may use rax and rcx. */
#ifdef HWPROF_INJECTED
.macro FIND_THREAD unknown
    rdfsbase %rax /* thread_local_distance */
    imul $THREAD_BLOCK_HASH, %rax, %rsi
    shr $THREAD_BLOCK_HASH_SHIFT, %rsi
    and $THREAD_BLOCK_BUCKETS - 1, %esi
    lea thread_blocks - THREAD_BLOCK_NEXT(%rip), %rcx
    lea (%rcx, %rsi, 8), %rsi
.Lnext_block\@:
    mov THREAD_BLOCK_NEXT(%rsi), %rsi
    test %rsi, %rsi
    jz \unknown
    cmp %rax, THREAD_BLOCK_POINTER(%rsi)
    jne .Lnext_block\@
    mov THREAD_BLOCK_TID_WORD(%rsi), %rcx
    mov (%rcx), %ecx
    cmp %ecx, THREAD_BLOCK_TID(%rsi)
    jne \unknown
    mov THREAD_BLOCK_DISTANCE(%rsi), %rsi
    lea probe_locals(%rip), %rcx
    mov (%rcx, %rsi), %rsi
.endm
#else
.macro FIND_THREAD unknown
    mov probe_locals@gottpoff(%rip), %rsi
    mov %fs:(%rsi), %rsi
.endm
#endif

.macro READ_COUNTER i
    mov COUNTER(COUNTER_INDEX), %ecx
    lfence
    rdpmc
.endm

.macro ADD_LOCK i, id
    add PAGE_BYTES * \i(%r8), %edx
.endm

#include "preload/probe/arch/x86_64/fast_entry.inc"
#include "preload/probe/arch/x86_64/fast_exit.inc"
#include "preload/probe/arch/x86_64/fast_word.inc"

.macro FAST_PATH id
    .text
FUNCTION arch_fast_enter\id
    ENTRY \id, %r11
END arch_fast_enter\id
FUNCTION arch_fast_exit\id
    EXIT \id
END arch_fast_exit\id
    .section .data.rel.ro
    .quad arch_fast_enter\id, arch_fast_exit\id
.endm

    .section .rodata
    .p2align 3
zero:
    .quad 0

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl arch_fast_paths
    .hidden arch_fast_paths
arch_fast_paths:
    .set counters, 0
    .set first, 0
    .set keeps_word, 0
    FAST_PATH 0
    .irp n, 1, 2, 3, 4
    .irp e, 0, 1, 2, 3
    .set counters, \n
    .set first, \e
    FAST_PATH \n\e
    .endr
    .endr

    .text
    .set counters, 0
    .set keeps_word, 1
FUNCTION arch_fast_enter_word
    ENTRY word, %r9
END arch_fast_enter_word
FUNCTION arch_fast_exit_word
    EXIT_WITH_WORD
END arch_fast_exit_word

    .section .note.GNU-stack, "", @progbits
