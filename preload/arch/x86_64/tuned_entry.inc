/* The tuned path's entry: probe_enter. See tuned.S. */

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

/* code_range_has, for the return address in r8: the carry says so. */
.macro IS_CALLER which
    mov PATH_CALLERS + 8 * \which(%rcx), %rdx
    mov %r8, %rax
    sub RANGE_START(%rdx), %rax
    cmp RANGE_SIZE(%rdx), %rax
.endm

.macro START_COUNTER i, id
    READ_COUNTER \i
    sub COUNTER(COUNTER_LOW), %eax
    add OF_EVENT(RECORD_VALUE, %r8), %rax
    sub COUNTER(COUNTER_OUTER), %rax
    mov %rax, OF_EVENT(FRAME_START, %rdi)
    mov %rax, OF_NODE(NODE_START, %r9)
.endm

.macro DEDUCT i, id
    mov COUNTER(COUNTER_WHOLE), %rax
    sub %rax, OF_EVENT(RECORD_VALUE, %r8)
.endm

/* frames_push and frames_show, with the node in a register that the readings leave alone. */
.macro PUSH_FRAME node, id
    mov PATH_NODE(%rcx), \node
    mov \node, FRAME_NODE(%rdi)
    mov %rsp, FRAME_CALLER_SP(%rdi)
    .if counters
    mov THREAD_RECORD(%rsi), %r8
    EACH_COUNTER START_COUNTER
    .else
    prefetcht0 (\node)
    .endif
    READ_CLOCK
    STEP THREAD_OUTER_TICKS, .Lstale\id, .Lstale\id
    mov %rax, FRAME_START_TICKS(%rdi)
    mov %rdx, FRAME_START(%rdi)
    EACH_COUNTER DEDUCT
    mov %rdi, THREAD_TOP(%rsi)
    incq NODE_CALLS(\node)
    mov %rdx, NODE_START_TIME(\node)
.endm

.macro ENTRY id
    KEEP
    FIND_THREAD
    CLAIM GATE_TUNED, .Lclosed\id
    FIND_PATH path\id
.Lfound\id:
    mov (%rsp), %r8
    IS_CALLER 0
    jae .Lsecond_caller\id
.Ltrusted\id:
    add $FRAME_BYTES, %rdi
    mov FRAME_TICKET(%rdi), %rax
    test %rax, %rax
    jz .Lunknown\id
    mov %r8, TICKET_RETURN_ADDRESS(%rax)
    mov %rbx, TICKET_RECORD(%rax)
    mov %rax, %rbx
    CFI_RBX_IN_TICKET
    mov PATH_NODE_REF(%rcx), %eax
    mov %eax, TICKET_NODE(%rbx)
    mov PATH_CELL(%rcx), %rax
    mov %rax, FRAME_CELL(%rdi)
    .if counters
    PUSH_FRAME %r9, \id
    .else
    prefetcht0 CELL_QUIET(%rax)
    PUSH_FRAME %rcx, \id
    .endif
    movq $STATE_TUNED, THREAD_STATE(%rsi)
    GIVE_BACK
    add $8, %rsp
.endm

.macro ENTRY_DETOURS id
    PATH_MISSED path\id, .Lnew_path\id
.Lnew_path\id:
    lea paths_unknown(%rip), %rcx
    jmp .Lfound\id
.Lsecond_caller\id:
    IS_CALLER 1
    jb .Ltrusted\id
.Lunknown\id:
    movq $STATE_TUNED, THREAD_STATE(%rsi)
.Lleave\id:
    GIVE_BACK
    jmp arch_enter

.Lclosed\id: /* passes_in_pause */
    CLAIM GATE_PAUSED, .Lleave\id
    mov THREAD_CONTROL(%rsi), %rax
    mov THREAD_RECORD(%rsi), %r8
    mov (%rax), %rax
    cmp RECORD_CONTROL(%r8), %rax
    jne .Lpaused_unknown\id
    FIND_PATH paused\id
    movq $STATE_PAUSED, THREAD_STATE(%rsi)
    GIVE_BACK
    jmp *SITE_RESUME(%r11)
    PATH_MISSED paused\id, .Lpaused_unknown\id
.Lpaused_unknown\id:
    movq $STATE_PAUSED, THREAD_STATE(%rsi)
    jmp .Lleave\id

.Lstale\id:
    CFI_RBX_IN_TICKET
    mov TICKET_RECORD(%rbx), %rbx
    .cfi_restore %rbx
    GIVE_BACK
    jmp arch_enter_stale
.endm
