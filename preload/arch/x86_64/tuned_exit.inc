/* The tuned path's exit: probe_exit. See tuned.S. */

#define OWN_HISTOGRAM (-HISTOGRAM_STRIDE * (\i + 1))
#define RECORDED_COUNTER CHUNK_DATA + COUNTED_BYTES + 4 * \i(%rax)

.macro SEE_COUNTER i, id
    READ_COUNTER \i
    mov %eax, COUNTER(COUNTER_SEEN_LOW)
.endm

/* histogram_is_plain, for the value in ecx, which it spoils. */
.macro IS_PLAIN cell, long, histogram:vararg
    sub \histogram + HISTOGRAM_PLAIN_LOW(\cell), %ecx
    cmp \histogram + HISTOGRAM_PLAIN_COUNT(\cell), %ecx
    jae \long
.endm

/* Makes BUCKET that of the value in edx. The first two rows are one piece, so a value under 32 can
 * go by the second, and one under 64 by the first. */
#define BUCKET -256(%rcx, %rdx, 8)
.macro FIND_BUCKET cell, histogram:vararg
    mov %edx, %ecx
    shr $5, %ecx
    or $1, %ecx
    bsr %ecx, %ecx
    shr %cl, %edx
    mov \histogram + HISTOGRAM_ROWS + 4(\cell, %rcx, 4), %ecx
    add arena_header(%rip), %rcx
.endm

.macro POP_FRAME
    subq $FRAME_BYTES, THREAD_TOP(%rsi)
    mov FRAME_NODE(%rdi), %rdi
    movq $0, NODE_START_TIME(%rdi)
    add %rdx, NODE_QUIET_TIME(%rdi)
.endm

/* The two ACCOUNT macros take the call's end in rax, its ticks on the clock in ecx and its time in
 * rdx. The record comes first: it counts only once `fill` takes it in. */
.macro ACCOUNT_QUIET id
    cmp $1 << 24, %rcx
    jae .Llong\id
    mov THREAD_CHUNK(%rsi), %r8
    movzwl CHUNK_FILL(%r8), %edi
    cmp $CHUNK_DATA_BYTES - QUIET_BYTES - 1, %edi
    ja .Llong\id
    mov %eax, CHUNK_DATA + 4(%r8, %rdi)
    mov %ecx, CHUNK_DATA + 8(%r8, %rdi)
    mov %edx, CHUNK_DATA + 11(%r8, %rdi)
    mov TICKET_NODE(%rbx), %ecx
    mov %ecx, CHUNK_DATA(%r8, %rdi)
    mov THREAD_TOP(%rsi), %rdi
    mov FRAME_CELL(%rdi), %rax
    mov %edx, %ecx
    IS_PLAIN %rax, .Llong\id, CELL_QUIET
    POP_FRAME
    addl $CHUNK_ONE_CALL + QUIET_BYTES, CHUNK_FILL(%r8)
    /* This call's bucket is known only when the clock has answered, and is seldom in the cache
     * when there are many functions. So it is fetched now, and raised during the next call. */
    mov THREAD_OWED_LATEST(%rsi), %rcx
    mov THREAD_OWED_BUCKET(%rsi), %rdi
    movl $0, (%rcx)
    incq (%rdi)
    lea CELL_QUIET + HISTOGRAM_LATEST(%rax), %rdi
    lea 1(%rdx), %ecx
    mov %ecx, (%rdi)
    mov %rdi, THREAD_OWED_LATEST(%rsi)
    FIND_BUCKET %rax, CELL_QUIET
    lea BUCKET, %rcx
    prefetcht0 (%rcx)
    mov %rcx, THREAD_OWED_BUCKET(%rsi)
.endm

/* From here on r9 is the cell, and rax is where the record goes. */
.macro END_COUNTER i, id
    mov COUNTER(COUNTER_SEEN_LOW), %ecx
    sub COUNTER(COUNTER_LOW), %ecx
    add OF_EVENT(RECORD_VALUE, %r8), %ecx
    sub OF_EVENT(FRAME_START, %rdi), %ecx
    cmovs zero(%rip), %ecx
    mov %ecx, RECORDED_COUNTER
    IS_PLAIN %r9, .Llong\id, OWN_HISTOGRAM
.endm

/* Misses are mostly few. r8 is the arena, and rdi the node. */
.macro ADD_COUNTER i, id
    mov RECORDED_COUNTER, %edx
    add %rdx, OF_NODE(NODE_TOTAL, %rdi)
    cmp $64, %edx
    jae .Llarge\id\()_\i
    mov OWN_HISTOGRAM + HISTOGRAM_ROWS(%r9), %ecx
    add %r8, %rcx
    incq (%rcx, %rdx, 8)
.Ladded\id\()_\i:
.endm

.macro ADD_LARGE_COUNTER i, id
.Llarge\id\()_\i:
    bsr %edx, %ecx
    sub $5, %ecx
    shr %cl, %edx
    mov OWN_HISTOGRAM + HISTOGRAM_ROWS + 4(%r9, %rcx, 4), %ecx
    add %r8, %rcx
    incq BUCKET
    jmp .Ladded\id\()_\i
.endm

.macro ACCOUNT_COUNTED id
    cmp $1 << 28, %rcx /* so that no counter has passed 2^31 */
    jae .Llong\id
    mov THREAD_CHUNK(%rsi), %r9
    movzwl CHUNK_FILL(%r9), %eax
    cmp $CHUNK_DATA_BYTES - COUNTED_BYTES - 4 * counters, %eax
    ja .Llong\id
    add %r9, %rax
    mov %ecx, CHUNK_DATA + 8(%rax)
    mov RECORD_RAW(%r8), %ecx
    mov %ecx, CHUNK_DATA + 4(%rax)
    mov %edx, CHUNK_DATA + 12(%rax)
    mov TICKET_NODE(%rbx), %ecx
    or $KIND_COUNTED, %ecx
    mov %ecx, CHUNK_DATA(%rax)
    mov FRAME_CELL(%rdi), %r9
    EACH_COUNTER END_COUNTER, \id
    mov %edx, %ecx
    IS_PLAIN %r9, .Llong\id, CELL_QUIET
    POP_FRAME
    FIND_BUCKET %r9, CELL_QUIET
    incq BUCKET
    mov arena_header(%rip), %r8
    EACH_COUNTER ADD_COUNTER, \id
    mov THREAD_CHUNK(%rsi), %rax
    addl $CHUNK_ONE_CALL + COUNTED_BYTES + 4 * counters, CHUNK_FILL(%rax)
.endm

.macro EXIT id
    KEEP
    FIND_THREAD
    CLAIM GATE_TUNED, .Lexit_closed\id
    EACH_COUNTER SEE_COUNTER /* first here too, so that each stretch of time holds one reading */
    READ_CLOCK
    mov THREAD_TOP(%rsi), %rdi
    cmp %rbx, FRAME_TICKET(%rdi)
    jne .Llong_now\id
    cmpl $0, FRAME_FLAGS(%rdi)
    jne .Llong_now\id
    STEP THREAD_INNER_TICKS, .Lmoved\id, .Llong_now\id
    sub FRAME_START(%rdi), %rdx
    mov %rax, %rcx
    sub FRAME_START_TICKS(%rdi), %rcx
    .if counters
    ACCOUNT_COUNTED \id
    .else
    ACCOUNT_QUIET \id
    .endif
    mov TICKET_RECORD(%rbx), %rbx
    .cfi_restore %rbx
    movq $STATE_TUNED, THREAD_STATE(%rsi)
    GIVE_BACK
    ret

    CFI_RBX_IN_TICKET
    EACH_COUNTER ADD_LARGE_COUNTER, \id
.Lmoved\id: /* as long as STEP's way out at the deadline, so that one calibration serves both */
    nop
    jmp .Llong_now\id
.Llong\id:
    mov THREAD_RECORD(%rsi), %rax
    mov RECORD_RAW(%rax), %rax
.Llong_now\id:
    mov %rax, -8(%rsp)
    GIVE_BACK
    jmp arch_exit_long
.Lexit_closed\id:
    GIVE_BACK
    jmp arch_exit
.endm
