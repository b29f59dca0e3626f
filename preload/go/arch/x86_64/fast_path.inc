/* The fast path of calls.c in assembly, for sessions in which no event is read at each call. It
 * needs no stack. Throughout:
 *
 *     r13  the worker      rsi  the thread      rdi  the call      xmm15  the target
 *     r15  the target, and then the goroutine */
#include "preload/probe/arch/x86_64/fast_thread.inc"

/* For IS_IN_RANGE and RAISE_BUCKET. */
#include "preload/probe/arch/x86_64/fast_exit.inc"

    .set counters, 0

/* step. Leaves the clock in rax, and the thread's time in rdx. */
.macro STEP_GOROUTINE overhead
    READ_CLOCK
    STEP \overhead, .Lrelease, .Lrelease, %r13
    mov %rax, %r8
    sub WORKER_CLOCK_ORIGIN(%r13), %r8
    mov %r8, GOROUTINE_POSITION(%r15)
.endm

.macro LEAVE_POINT
    movq $STATE_FAST_ASM, THREAD_STATE(%rsi)
    RESTORE SCRATCH
    xorps %xmm15, %xmm15
    movq $0, WORKER_SP(%r13)
    jmp *%r12
.endm

/* enter_fast, with the call's depth in r8d and its caller in rdi. */
.macro GO_ENTRY
    mov CALL_NODE(%rdi), %rdx /* table_find */
    lea (%r15, %rdx, 2), %rcx
    imul $PATH_HASH, %rcx, %rcx
    shr $PATH_HASH_SHIFT, %rcx
.Ltry:
    and THREAD_PATHS_MASK(%rsi), %rcx
    add THREAD_PATHS(%rsi), %rcx
    cmp %r15, PATH_SITE(%rcx)
    jne .Lcollision
    cmp %rdx, PATH_PARENT(%rcx)
    jne .Lcollision
    cmp %r8d, CALL_DEPTH(%rdi)
    jae .Lrelease
    mov WORKER_GOROUTINE(%r13), %r15
    mov CALL_OUTERMOST(%rdi), %edx
    mov go_state + STATE_CALL_BYTES(%rip), %eax
    add %rax, %rdi
    mov %rdi, %rax
    sub GOROUTINE_CALLS(%r15), %rax
    cmp GOROUTINE_CALLS_BYTES(%r15), %eax
    jae .Lrelease
    testb $NODE_IS_RECURSIVE, PATH_NODE_FLAGS(%rcx) /* nodes_prepare */
    cmovz %eax, %edx
    mov %edx, CALL_OUTERMOST(%rdi)
    mov %r8d, CALL_DEPTH(%rdi)
    mov %rsi, CALL_THREAD(%rdi)
    movw $0, CALL_FLAGS(%rdi)
    mov PATH_NODE_REF(%rcx), %eax
    mov %eax, CALL_NODE_REF(%rdi)
    mov PATH_FUNCTION(%rcx), %rax
    mov %rax, CALL_FUNCTION(%rdi)
    mov PATH_NODE(%rcx), %rcx
    mov %rcx, CALL_NODE(%rdi)
    STEP_GOROUTINE WORKER_OUTER_TICKS
    mov %rax, CALL_START_TICKS(%rdi)
    mov %rdx, NODE_START_TIME(%rcx) /* nodes_count */
    incq NODE_CALLS(%rcx)
    incl NODE_INNER_OPEN(%rcx)
    add WORKER_OFFSET(%r13), %rdx
    mov %rdx, GOROUTINE_VALUE(%r15)
    mov %rdx, CALL_START(%rdi)
    mov %rdi, GOROUTINE_TOP(%r15)
    LEAVE_POINT
.Lcollision:
    cmpq $0, PATH_SITE(%rcx)
    je .Lrelease
    sub THREAD_PATHS(%rsi), %rcx
    add $PATH_BYTES, %rcx
    jmp .Ltry
.endm

/* go_exit, likewise. The ring record is written first, as it is invisible until `fill` rises. */
.macro GO_EXIT stepped
    cmp %r8d, CALL_DEPTH(%rdi)
    jne .Lrelease
    cmpw $0, CALL_FLAGS(%rdi)
    jne .Lrelease
    cmp %rsi, CALL_THREAD(%rdi)
    jne .Lrelease
    mov WORKER_GOROUTINE(%r13), %r15
    STEP_GOROUTINE WORKER_INNER_TICKS
    add WORKER_OFFSET(%r13), %rdx
    mov %rdx, GOROUTINE_VALUE(%r15)
    sub CALL_START(%rdi), %rdx
    mov THREAD_CHUNK(%rsi), %r8
    movzwl CHUNK_FILL(%r8), %ecx
    cmp $CHUNK_DATA_BYTES - ON_CPU_BYTES - 1, %ecx
    ja \stepped
    add %r8, %rcx
    mov %eax, CHUNK_DATA + 4(%rcx)
    sub CALL_START_TICKS(%rdi), %rax
    cmp $1 << 24, %rax
    jae \stepped
    mov %eax, CHUNK_DATA + 8(%rcx)
    mov %edx, CHUNK_DATA + 11(%rcx)
    mov CALL_NODE_REF(%rdi), %eax
    mov %eax, CHUNK_DATA(%rcx)
    mov CALL_FUNCTION(%rdi), %rax
    mov %edx, %ecx
    IS_IN_RANGE %rax, \stepped, FUNCTION_ON_CPU
    mov CALL_NODE(%rdi), %rcx
    decl NODE_INNER_OPEN(%rcx)
    add %rdx, NODE_ON_CPU_TIME(%rcx)
    mov go_state + STATE_CALL_BYTES(%rip), %ecx
    sub %rcx, %rdi
    mov %rdi, GOROUTINE_TOP(%r15)
    addl $CHUNK_ONE_CALL + ON_CPU_BYTES, CHUNK_FILL(%r8)
    RAISE_BUCKET %rax, FUNCTION_ON_CPU
    LEAVE_POINT
.endm

/* Goes on at `in_c`, which must follow, with any point that it cannot handle. */
.macro FAST_PATH in_c
    test $TAG_HOOK, %r15b
    jnz \in_c
    cmpb $0, go_state + STATE_HAS_ASSEMBLY_PATH(%rip)
    je \in_c
    /* A search for the thread's variables would take longer than all the rest. */
#ifdef HWPROF_INJECTED
    rdfsbase %rax
#else
    mov %fs:0, %rax
#endif
    cmp %rax, WORKER_THREAD_POINTER(%r13)
    jne \in_c
    cmp %r14, WORKER_G(%r13) /* is_armed */
    jne \in_c
    mov WORKER_THREAD(%r13), %rsi
    mov WORKER_FAST_THREAD(%r13), %rax
    cmp %rsi, (%rax)
    jne \in_c
    mov WORKER_GOROUTINE(%r13), %rdi
    cmp %r13, GOROUTINE_WORKER(%rdi)
    jne \in_c
    mov WORKER_THREAD_SLOW_PATHS(%r13), %rax
    mov (%rax), %rax
    cmp %rax, WORKER_SLOW_PATHS(%r13)
    jne \in_c
    cmpb $0, WORKER_OWES_PREEMPTION(%r13)
    jne \in_c
    CLAIM \in_c
    mov GOROUTINE_TOP(%rdi), %rdi
    mov G_STACK_HI(%r14), %r8d
    sub %esp, %r8d
    test $TAG_EXIT, %r15b
    jnz .Lexit
    GO_ENTRY
.Lexit:
    GO_EXIT .Lstepped
.Lstepped:
    movq %xmm15, %rax
    or $TAG_STEPPED_EXIT, %rax
    movq %rax, %xmm15
    jmp \in_c
.Lrelease:
    movq $STATE_FAST_ASM, THREAD_STATE(%rsi)
.endm
