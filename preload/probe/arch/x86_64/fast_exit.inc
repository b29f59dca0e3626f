/* The assembly fast path's exit: probe_exit. See fast_path.S. */

#define OWN_HISTOGRAM (FUNCTION_COUNTERS + HISTOGRAM_BYTES * \i)
#define RECORDED_COUNTER CHUNK_DATA + COUNTED_BYTES + 4 * \i(%rax)

.macro SEE_COUNTER i, id
    READ_COUNTER \i
    mov %eax, COUNTER(COUNTER_SEEN_LOW)
.endm

/* histogram_is_in_fast_range, for the value in ecx, which it overwrites. */
.macro IS_IN_RANGE function, slow, histogram:vararg
    sub \histogram + HISTOGRAM_FAST_LOW(\function), %ecx
    cmp \histogram + HISTOGRAM_FAST_COUNT(\function), %ecx
    jae \slow
.endm

/* histogram_raise_bucket, for the value in edx. The first two rows are one block, so a value under
 * 32 can be found from the second row. */
.macro RAISE_BUCKET function, histogram:vararg
    mov %edx, %ecx
    shr $5, %ecx
    or $1, %ecx
    bsr %ecx, %ecx
    shr %cl, %edx
    mov \histogram + HISTOGRAM_ROWS + 8(\function, %rcx, 8), %rcx
    incq -256(%rcx, %rdx, 8)
.endm

.macro POP_FRAME
    subq $FRAME_BYTES, THREAD_TOP(%rsi)
    mov FRAME_NODE(%rdi), %rdi
    movq $0, NODE_START_TIME(%rdi)
    add %rdx, NODE_ON_CPU_TIME(%rdi)
.endm

/* The two RECORD macros take the call's end in rax, its elapsed ticks in ecx and its time less
 * overhead in rdx. They write the ring record first, since it is invisible until `fill` is
 * raised. */
.macro RECORD_ON_CPU id
    cmp $1 << 24, %rcx
    jae .Lslow\id
    mov THREAD_CHUNK(%rsi), %r8
    movzwl CHUNK_FILL(%r8), %edi
    cmp $CHUNK_DATA_BYTES - ON_CPU_BYTES - 1, %edi
    ja .Lslow\id
    mov %eax, CHUNK_DATA + 4(%r8, %rdi)
    mov %ecx, CHUNK_DATA + 8(%r8, %rdi)
    mov %edx, CHUNK_DATA + 11(%r8, %rdi)
    mov THREAD_TOP(%rsi), %rax
    mov FRAME_NODE_REF(%rax), %ecx
    mov %ecx, CHUNK_DATA(%r8, %rdi)
    mov %rax, %rdi
    mov FRAME_FUNCTION(%rdi), %rax
    mov %edx, %ecx
    IS_IN_RANGE %rax, .Lslow\id, FUNCTION_ON_CPU
    POP_FRAME
    addl $CHUNK_ONE_CALL + ON_CPU_BYTES, CHUNK_FILL(%r8)
    RAISE_BUCKET %rax, FUNCTION_ON_CPU
.endm

/* From here on r9 is the function_state, and rax is where the ring record goes. */
.macro END_COUNTER i, id
    mov COUNTER(COUNTER_SEEN_LOW), %ecx
    sub COUNTER(COUNTER_LOW), %ecx
    FIND_EVENT \i, %rdx
    FROM_EVENT add, STORED_VALUE, %r8, \i, %rdx, %ecx
    FROM_EVENT sub, FRAME_START, %rdi, \i, %rdx, %ecx
    cmovs zero(%rip), %ecx
    mov %ecx, RECORDED_COUNTER
    IS_IN_RANGE %r9, .Lslow\id, OWN_HISTOGRAM
.endm

/* rdi is the node. Counts are usually small, so those under 64 are handled in line. */
.macro ADD_COUNTER i, id
    mov RECORDED_COUNTER, %edx
    FIND_EVENT \i, %rcx
    TO_EVENT add, %rdx, NODE_TOTAL, %rdi, \i, %rcx, NODE_EVENT_WORDS
    cmp $64, %edx
    jae .Llarge\id\()_\i
    mov OWN_HISTOGRAM + HISTOGRAM_ROWS(%r9), %rcx
    incq (%rcx, %rdx, 8)
.Ladded\id\()_\i:
.endm

.macro ADD_LARGE_COUNTER i, id
.Llarge\id\()_\i:
    bsr %edx, %ecx
    sub $5, %ecx
    shr %cl, %edx
    mov OWN_HISTOGRAM + HISTOGRAM_ROWS + 8(%r9, %rcx, 8), %rcx
    incq -256(%rcx, %rdx, 8)
    jmp .Ladded\id\()_\i
.endm

.macro RECORD_COUNTED id
    cmp $1 << 28, %rcx /* so that no counter has passed 2^31 */
    jae .Lslow\id
    mov THREAD_CHUNK(%rsi), %r9
    movzwl CHUNK_FILL(%r9), %eax
    cmp $CHUNK_DATA_BYTES - COUNTED_BYTES - 4 * counters, %eax
    ja .Lslow\id
    add %r9, %rax
    mov %ecx, CHUNK_DATA + 8(%rax)
    mov STORED_RAW(%r8), %ecx
    mov %ecx, CHUNK_DATA + 4(%rax)
    mov %edx, CHUNK_DATA + 12(%rax)
    mov FRAME_NODE_REF(%rdi), %ecx
    or $KIND_COUNTED, %ecx
    mov %ecx, CHUNK_DATA(%rax)
    mov FRAME_FUNCTION(%rdi), %r9
    EACH_COUNTER END_COUNTER, \id
    .if first == 0
    mov CHUNK_DATA + 12(%rax), %edx
    .endif
    mov %edx, %ecx
    IS_IN_RANGE %r9, .Lslow\id, FUNCTION_ON_CPU
    POP_FRAME
    RAISE_BUCKET %r9, FUNCTION_ON_CPU
    EACH_COUNTER ADD_COUNTER, \id
    mov THREAD_CHUNK(%rsi), %rax
    addl $CHUNK_ONE_CALL + COUNTED_BYTES + 4 * counters, CHUNK_FILL(%rax)
.endm

.macro EXIT id
    SAVE_SCRATCH
    FIND_THREAD .Lexit_closed\id
    CLAIM .Lexit_closed\id
    /* before the clock, as at the entry, so each interval holds one reading */
    EACH_COUNTER SEE_COUNTER
    READ_CLOCK
    mov THREAD_TOP(%rsi), %rdi
    cmp %rsp, FRAME_SP(%rdi)
    jne .Lslow_now\id
    mov (%rsp), %rdx
    cmp %rdx, FRAME_RETURN_ADDRESS(%rdi)
    jne .Lslow_now\id
    cmpl $0, FRAME_FLAGS(%rdi)
    .if counters
    jne .Lslow_now\id
    .else
    jne arch_fast_exit_word
    .endif
    STEP THREAD_INNER_TICKS, .Lmoved\id, .Lslow_now\id
    sub FRAME_START(%rdi), %rdx
    mov %rax, %rcx
    sub FRAME_START_TICKS(%rdi), %rcx
    .if counters
    RECORD_COUNTED \id
    .else
    RECORD_ON_CPU \id
    .endif
    movq $STATE_FAST_ASM, THREAD_STATE(%rsi)
    RESTORE_SCRATCH
    ret

    EACH_COUNTER ADD_LARGE_COUNTER, \id
.Lmoved\id: /* pads this branch to the length of STEP's deadline branch, for calibration */
    nop
    jmp .Lslow_now\id
.Lslow\id:
    mov THREAD_STORED(%rsi), %rax
    mov STORED_RAW(%rax), %rax
.Lslow_now\id:
    mov %rax, -8(%rsp)
    RESTORE_SCRATCH
    jmp arch_exit_slow
.Lexit_closed\id:
    RESTORE_SCRATCH
    jmp arch_exit
.endm
