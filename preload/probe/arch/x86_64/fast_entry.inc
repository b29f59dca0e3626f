/* The assembly fast path's entry: probe_enter. See fast_path.S. */

#define THUNK_IN_RED_ZONE -72

.macro START_COUNTER i, id
    READ_COUNTER \i
    sub COUNTER(COUNTER_LOW), %eax
    FIND_EVENT \i, %rcx
    FROM_EVENT add, STORED_VALUE, %r8, \i, %rcx, %rax
    sub COUNTER(COUNTER_OUTER), %rax
    TO_EVENT mov, %rax, FRAME_START, %rdi, \i, %rcx
    TO_EVENT mov, %rax, NODE_START, %r9, \i, %rcx, NODE_EVENT_WORDS
.endm

/* Subtracts the probe's overhead from the thread's value of one counter. */
.macro DEDUCT i, id
    mov COUNTER(COUNTER_WHOLE), %rax
    FIND_EVENT \i, %rcx
    TO_EVENT sub, %rax, STORED_VALUE, %r8, \i, %rcx
.endm

/* frames_prepare, for the path in rcx and the return address in r8. */
.macro PREPARE_FRAME node, key
    mov %rsp, FRAME_SP(%rdi)
    mov %r8, FRAME_RETURN_ADDRESS(%rdi)
    mov PATH_THUNK(%rcx), %r8
    mov %r8, THUNK_IN_RED_ZONE(%rsp)
    mov PATH_NODE_REF(%rcx), %r8d /* and no flags */
    mov %r8, FRAME_NODE_REF(%rdi)
    .if keeps_word
    KEEP_WORD \key
    .endif
    mov PATH_FUNCTION(%rcx), %r8
    mov %r8, FRAME_FUNCTION(%rdi)
    .if counters == 0
    prefetcht0 FUNCTION_ON_CPU(%r8)
    .endif
    mov PATH_NODE(%rcx), \node
    mov \node, FRAME_NODE(%rdi)
.endm

/* frames_push and frames_publish, at the time in rax. */
.macro PUSH_FRAME node, id
    STEP THREAD_OUTER_TICKS, .Lstale\id, .Lstale\id
    mov %rax, FRAME_START_TICKS(%rdi)
    mov %rdx, FRAME_START(%rdi)
    EACH_COUNTER DEDUCT
    mov %rdi, THREAD_TOP(%rsi)
    incq NODE_CALLS(\node)
    mov %rdx, NODE_START_TIME(\node)
.endm

/* A miss in the path cache runs as many instructions as a hit, so that one calibration serves
 * both. `key` stands for the site in that cache. */
.macro ENTRY id, key
    SAVE_SCRATCH
    .if keeps_word
    lea SITE_ARGUMENTS(%r11), \key /* call_details_cache_key */
    .endif
    FIND_THREAD .Lleave\id
    CLAIM .Lleave\id
    mov THREAD_TOP(%rsi), %rdi /* table_find */
    mov (%rsp), %r8
    mov FRAME_NODE(%rdi), %rdx
    lea (\key, %rdx, 2), %rcx
    lea (%rcx, %r8, 8), %rcx
    imul $PATH_HASH, %rcx, %rcx
    shr $PATH_HASH_SHIFT, %rcx
.Ltry\id:
    and THREAD_PATHS_MASK(%rsi), %rcx
    add THREAD_PATHS(%rsi), %rcx
    cmp \key, PATH_SITE(%rcx)
    jne .Lmissed\id
    cmp %rdx, PATH_PARENT(%rcx)
    jne .Lmissed\id
    cmp %r8, PATH_RETURN_ADDRESS(%rcx)
    jne .Lmissed\id
.Lfound\id:
    mov FRAME_SP(%rdi), %rax /* call_tree_find_cached */
    stc
    sbb %rsp, %rax
    cmp PATH_REACH(%rcx), %rax
    jae .Lunknown\id
    add $FRAME_BYTES, %rdi
    cmp THREAD_FRAMES_END(%rsi), %rdi
    je .Lunknown\id
    .if counters
    PREPARE_FRAME %r9
    mov THREAD_STORED(%rsi), %r8
    EACH_COUNTER START_COUNTER
    READ_CLOCK
    PUSH_FRAME %r9, \id
    .else
    /* The fence would wait for these stores' loads. After it, they run while the clock is read. */
    READ_CLOCK
    PREPARE_FRAME %rcx, \key
    PUSH_FRAME %rcx, \id
    .endif
    movq $STATE_FAST_ASM, THREAD_STATE(%rsi)
    RESTORE_SCRATCH
    .cfi_remember_state
    CALL_BY_THUNK THUNK_IN_RED_ZONE
    .cfi_restore_state

.Lmissed\id:
    cmpq $0, PATH_SITE(%rcx)
    jne .Lcollision\id
    nop
    jmp .Lfound\id /* a free entry's `reach` is 0, so this goes on to the slow path */
.Lcollision\id:
    sub THREAD_PATHS(%rsi), %rcx
    add $PATH_BYTES, %rcx
    jmp .Ltry\id
.Lunknown\id:
    movq $STATE_FAST_ASM, THREAD_STATE(%rsi)
.Lleave\id:
    RESTORE_SCRATCH
    jmp arch_enter
.Lstale\id:
    RESTORE_SCRATCH
    jmp arch_enter_stale
.endm
