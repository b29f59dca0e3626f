/* The tuned path: probe.c in assembly, once for each number of hardware counters.
 *
 * It keeps the few registers that it uses below the stack pointer, where nothing is live at either
 * end of a call and signals do not reach. Whatever it cannot do, it leaves to stubs.S. Throughout:
 *
 *     rsi  the thread      rdi  the frame      r8  the thread's record      r11  the site
 *     r9   the node        r10  the first counter's event                   rbx  the ticket
 */
#include "preload/arch/offsets.h"
#include "preload/arch/x86_64/frame.inc"

#define COUNTER(member) THREAD_COUNTERS + COUNTER_BYTES * \i + member(%rsi)
#define OF_EVENT(member, base) member + 8 * \i(base, %r10, 8)
#define OF_NODE(member) member + NODE_EVENT_BYTES * \i(%r9)

.macro KEEP counters
    mov %rax, -16(%rsp)
    mov %rcx, -24(%rsp)
    mov %rdx, -32(%rsp)
    mov %rsi, -40(%rsp)
    mov %rdi, -48(%rsp)
    mov %r8, -56(%rsp)
    .if \counters
    mov %r9, -64(%rsp)
    mov %r10, -72(%rsp)
    .endif
.endm

.macro GIVE_BACK counters
    mov -16(%rsp), %rax
    mov -24(%rsp), %rcx
    mov -32(%rsp), %rdx
    mov -40(%rsp), %rsi
    mov -48(%rsp), %rdi
    mov -56(%rsp), %r8
    .if \counters
    mov -64(%rsp), %r9
    mov -72(%rsp), %r10
    .endif
.endm

.macro EACH counters, step, arguments:vararg
    .irp i, 0, 1, 2, 3
    .if \i < \counters
    \step \i, \arguments
    .endif
    .endr
.endm

/* thread_claim, if the thread's state is the gate's. */
.macro CLAIM gate, refused
    mov process_gate + \gate(%rip), %rax
    cmp %rax, THREAD_STATE(%rsi)
    jne \refused
    mov %rsp, THREAD_STATE(%rsi)
.endm

.macro FIND_THREAD
    mov tls@gottpoff(%rip), %rsi
    mov %fs:(%rsi), %rsi
.endm

/* table_find: leaves the path in rcx, and the top frame in rdi. PATH_MISSED follows out of line. */
.macro FIND_PATH name
    mov THREAD_TOP(%rsi), %rdi
    mov FRAME_NODE(%rdi), %rdx
    lea (%r11, %rdx, 2), %rcx
    imul $PATH_HASH, %rcx, %rcx
    shr $PATH_HASH_SHIFT, %rcx
.L\name\()_try:
    and THREAD_PATHS_MASK(%rsi), %rcx
    add THREAD_PATHS(%rsi), %rcx
    cmp %r11, PATH_SITE(%rcx)
    jne .L\name\()_missed
    cmp %rdx, PATH_PARENT(%rcx)
    jne .L\name\()_missed
.endm

.macro PATH_MISSED name, unknown
.L\name\()_missed:
    cmpq $0, PATH_SITE(%rcx)
    je \unknown
    sub THREAD_PATHS(%rsi), %rcx
    add $PATH_BYTES, %rcx
    jmp .L\name\()_try
.endm

/* code_range_has, for the return address: the carry says so. */
.macro IS_CALLER which
    mov PATH_CALLERS + 8 * \which(%rcx), %rdx
    mov %r8, %rax
    sub RANGE_START(%rdx), %rax
    cmp RANGE_SIZE(%rdx), %rax
.endm

.macro READ_CLOCK
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
.endm

.macro ADD_LOCK i, unused
    mov COUNTER(COUNTER_LOCK), %r8
    add (%r8), %edx
.endm

/* meter_is_quiet and meter_step, at the time in rax. Leaves the thread's time in rdx. */
.macro STEP counters, share, stale
    mov THREAD_CONTROL(%rsi), %rdx
    mov THREAD_SWITCH_WORD(%rsi), %r8
    mov (%rdx), %edx
    add (%r8), %edx
    .if \counters
    EACH \counters, ADD_LOCK
    sub THREAD_LOCKS(%rsi), %edx
    .endif
    cmp THREAD_EXPECTED(%rsi), %edx
    jne \stale
    cmp THREAD_DEADLINE(%rsi), %rax
    jae \stale
    mov THREAD_RECORD(%rsi), %r8
    mov %rax, %rdx
    sub RECORD_RAW(%r8), %rdx
    cmp THREAD_MAX_GAP(%rsi), %rdx
    ja \stale
    mov %rax, RECORD_RAW(%r8)
    sub \share(%rsi), %rdx
    cmovs zero(%rip), %rdx
    add RECORD_VALUE(%r8), %rdx
    mov %rdx, RECORD_VALUE(%r8)
.endm

/* ---- Entry ---- */

.macro START_COUNTER i, unused
    mov COUNTER(COUNTER_INDEX), %ecx
    rdpmc
    sub COUNTER(COUNTER_LOW), %eax
    add OF_EVENT(RECORD_VALUE, %r8), %rax
    sub COUNTER(COUNTER_OUTER), %rax
    mov %rax, OF_EVENT(FRAME_START, %rdi)
    mov %rax, OF_NODE(NODE_START)
.endm

.macro DEDUCT i, unused
    mov COUNTER(COUNTER_WHOLE), %rax
    sub %rax, OF_EVENT(RECORD_VALUE, %r8)
.endm

.macro ENTRY n
    KEEP \n
    FIND_THREAD
    CLAIM GATE_TUNED, .Lclosed\n
    FIND_PATH path\n
    mov (%rsp), %r8
    IS_CALLER 0
    jae .Lsecond_caller\n
.Ltrusted\n:
    add $FRAME_BYTES, %rdi
    mov FRAME_TICKET(%rdi), %rax
    test %rax, %rax
    jz .Lunknown\n
    mov %r8, TICKET_RETURN_ADDRESS(%rax)
    mov %rbx, TICKET_RECORD(%rax)
    mov %rax, %rbx
    CFI_RBX_IN_TICKET
    mov PATH_NODE_REF(%rcx), %eax
    mov %eax, TICKET_NODE(%rbx)
    mov PATH_CELL(%rcx), %rax
    mov %rax, FRAME_CELL(%rdi)
    mov PATH_NODE(%rcx), %rcx
    mov %rcx, FRAME_NODE(%rdi)
    mov %rsp, FRAME_CALLER_SP(%rdi)
    .if \n
    mov THREAD_RECORD(%rsi), %r8
    mov THREAD_FIRST_EVENT(%rsi), %r10
    imul $NODE_EVENT_BYTES, %r10, %r9
    add %rcx, %r9
    EACH \n, START_COUNTER
    mov FRAME_NODE(%rdi), %rcx
    .endif

    READ_CLOCK
    STEP \n, THREAD_OUTER_TICKS, .Lstale\n
    mov %rax, FRAME_START_TICKS(%rdi)
    mov %rdx, FRAME_START(%rdi)
    EACH \n, DEDUCT
    mov %rdi, THREAD_TOP(%rsi)
    incq NODE_CALLS(%rcx)
    mov %rdx, NODE_START_TIME(%rcx)
    movq $STATE_TUNED, THREAD_STATE(%rsi)
    GIVE_BACK \n
    add $8, %rsp
.endm

.macro ENTRY_DETOURS n
    PATH_MISSED path\n, .Lunknown\n
.Lsecond_caller\n:
    IS_CALLER 1
    jb .Ltrusted\n
.Lunknown\n:
    movq $STATE_TUNED, THREAD_STATE(%rsi)
.Lleave\n:
    GIVE_BACK \n
    jmp arch_enter

.Lclosed\n: /* passes_in_pause */
    CLAIM GATE_PAUSED, .Lleave\n
    mov THREAD_CONTROL(%rsi), %rax
    mov THREAD_RECORD(%rsi), %r8
    mov (%rax), %rax
    cmp RECORD_CONTROL(%r8), %rax
    jne .Lpaused_unknown\n
    FIND_PATH paused\n
    movq $STATE_PAUSED, THREAD_STATE(%rsi)
    GIVE_BACK \n
    jmp *SITE_RESUME(%r11)
    PATH_MISSED paused\n, .Lpaused_unknown\n
.Lpaused_unknown\n:
    movq $STATE_PAUSED, THREAD_STATE(%rsi)
    jmp .Lleave\n

.Lstale\n:
    CFI_RBX_IN_TICKET
    mov TICKET_RECORD(%rbx), %rbx
    .cfi_restore %rbx
    GIVE_BACK \n
    jmp arch_enter_stale
.endm

/* ---- Exit ---- */

.macro READ_COUNTER i, unused
    mov COUNTER(COUNTER_INDEX), %ecx
    rdpmc
    mov %eax, COUNTER(COUNTER_SEEN_LOW)
.endm

/* histogram_is_plain, for the value in ecx, which it spoils. */
.macro IS_PLAIN histogram, cell, long
    sub \histogram + HISTOGRAM_PLAIN_LOW(\cell), %ecx
    cmp \histogram + HISTOGRAM_PLAIN_COUNT(\cell), %ecx
    jae \long
.endm

/* histogram_add_plain, for the value in edx. The first two rows are one piece, so that a value
 * under 32 can go by the second. */
.macro ADD_PLAIN histogram, cell
    mov %edx, %ecx
    shr $5, %ecx
    or $1, %ecx
    bsr %ecx, %ecx
    shr %cl, %edx
    mov \histogram + HISTOGRAM_ROWS + 4(\cell, %rcx, 4), %ecx
    add arena_header(%rip), %rcx
    incq -256(%rcx, %rdx, 8)
.endm

/* In the next two, r9 and then r8 is the cell, and rax is where the record goes. */
.macro END_COUNTER i, long
    mov COUNTER(COUNTER_SEEN_LOW), %ecx
    sub COUNTER(COUNTER_LOW), %ecx
    add OF_EVENT(RECORD_VALUE, %r8), %ecx
    sub OF_EVENT(FRAME_START, %rdi), %ecx
    cmovs zero(%rip), %ecx
    mov %ecx, CHUNK_DATA + COUNTED_BYTES + 4 * \i(%rax)
    IS_PLAIN (-HISTOGRAM_STRIDE*(\i+1)), %r9, \long
.endm

.macro ADD_COUNTER i, unused
    mov CHUNK_DATA + COUNTED_BYTES + 4 * \i(%rax), %edx
    add %rdx, OF_NODE(NODE_TOTAL)
    ADD_PLAIN (-HISTOGRAM_STRIDE*(\i+1)), %r8
.endm

.macro POP_FRAME
    subq $FRAME_BYTES, THREAD_TOP(%rsi)
    mov FRAME_NODE(%rdi), %rdi
    movq $0, NODE_START_TIME(%rdi)
    add %rdx, NODE_QUIET_TIME(%rdi)
.endm

/* These two take the call's end in rax, its ticks on the clock in ecx and its time in rdx, and
 * leave the chunk in r8. The record comes first: it counts only once `fill` takes it in. */
.macro ACCOUNT_QUIET long
    mov THREAD_CHUNK(%rsi), %r8
    movzwl CHUNK_FILL(%r8), %edi
    cmp $CHUNK_DATA_BYTES - record_bytes - 1, %edi
    ja \long
    mov %eax, CHUNK_DATA + 4(%r8, %rdi)
    mov %ecx, CHUNK_DATA + 8(%r8, %rdi)
    mov %edx, CHUNK_DATA + 11(%r8, %rdi)
    mov TICKET_NODE(%rbx), %ecx
    mov %ecx, CHUNK_DATA(%r8, %rdi)
    mov THREAD_TOP(%rsi), %rdi
    mov FRAME_CELL(%rdi), %rax
    mov %edx, %ecx
    IS_PLAIN CELL_QUIET, %rax, \long
    POP_FRAME
    /* This call's bucket is known only when the clock has answered, and a CPU that does not let
     * loads pass such a store would wait for it. So each call raises that of the one before. */
    lea 1(%rdx), %ecx
    mov CELL_LATEST(%rax), %edx
    mov %rcx, CELL_LATEST(%rax)
    sub $1, %edx
    jb 1f
    ADD_PLAIN CELL_QUIET, %rax
1:
.endm

.macro ACCOUNT_COUNTED n, long
    mov THREAD_CHUNK(%rsi), %r9
    movzwl CHUNK_FILL(%r9), %r10d
    cmp $CHUNK_DATA_BYTES - record_bytes, %r10d
    ja \long
    mov %eax, CHUNK_DATA + 4(%r9, %r10)
    lea (%r9, %r10), %rax
    mov %ecx, CHUNK_DATA + 8(%rax)
    mov %edx, CHUNK_DATA + 12(%rax)
    mov TICKET_NODE(%rbx), %ecx
    or $KIND_COUNTED, %ecx
    mov %ecx, CHUNK_DATA(%rax)
    mov THREAD_FIRST_EVENT(%rsi), %r10
    mov FRAME_CELL(%rdi), %r9
    EACH \n, END_COUNTER, \long
    mov %r9, %r8
    mov %edx, %ecx
    IS_PLAIN CELL_QUIET, %r8, \long
    POP_FRAME
    ADD_PLAIN CELL_QUIET, %r8
    imul $NODE_EVENT_BYTES, %r10, %r9
    add %rdi, %r9
    EACH \n, ADD_COUNTER
    mov THREAD_CHUNK(%rsi), %r8
.endm

.macro RETURN n
    .if \n
    .set record_bytes, COUNTED_BYTES + 4 * \n
    .set ticks_max, 1 << 28 /* so that no counter passes 2^31 */
    .else
    .set record_bytes, QUIET_BYTES
    .set ticks_max, 1 << 24
    .endif
    KEEP \n
    FIND_THREAD
    CLAIM GATE_TUNED, .Lexit_closed\n
    READ_CLOCK
    .if \n
    mov %rax, %r8
    EACH \n, READ_COUNTER
    mov %r8, %rax
    .endif
    mov THREAD_TOP(%rsi), %rdi
    cmp %rbx, FRAME_TICKET(%rdi)
    jne .Llong_now\n
    cmpl $0, FRAME_FLAGS(%rdi)
    jne .Llong_now\n
    STEP \n, THREAD_INNER_TICKS, .Llong_now\n
    sub FRAME_START(%rdi), %rdx

    mov %rax, %rcx
    sub FRAME_START_TICKS(%rdi), %rcx
    cmp $ticks_max, %rcx
    jae .Llong\n
    .if \n
    ACCOUNT_COUNTED \n, .Llong\n
    .else
    ACCOUNT_QUIET .Llong\n
    .endif
    addl $CHUNK_ONE_CALL + record_bytes, CHUNK_FILL(%r8)
    mov TICKET_RECORD(%rbx), %rbx
    .cfi_restore %rbx
    movq $STATE_TUNED, THREAD_STATE(%rsi)
    GIVE_BACK \n
    ret

    CFI_RBX_IN_TICKET
.Llong\n:
    mov THREAD_RECORD(%rsi), %rax
    mov RECORD_RAW(%rax), %rax
.Llong_now\n:
    mov %rax, -8(%rsp)
    GIVE_BACK \n
    jmp arch_exit_long
.Lexit_closed\n:
    GIVE_BACK \n
    jmp arch_exit
.endm

.macro TUNED_PATH n
    .text
FUNCTION arch_tuned_enter\n
    ENTRY \n
    .cfi_endproc
    CALL_FUNCTION arch_tuned_call\n, arch_tuned_return\n
    RETURN \n
    .cfi_endproc
    .cfi_startproc
    ENTRY_DETOURS \n
END arch_tuned_enter\n
    .section .data.rel.ro
    .quad arch_tuned_enter\n, arch_tuned_call\n, arch_tuned_return\n
.endm

    .section .rodata
    .p2align 3
zero:
    .quad 0

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl arch_tuned_paths
    .hidden arch_tuned_paths
arch_tuned_paths:
    TUNED_PATH 0
    TUNED_PATH 1
    TUNED_PATH 2
    TUNED_PATH 3
    TUNED_PATH 4

    .section .note.GNU-stack, "", @progbits
