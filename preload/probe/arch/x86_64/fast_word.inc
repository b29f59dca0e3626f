/* The variant of the assembly fast path that keeps one integer argument, for sessions with no
 * hardware counter. See preload/probe/call_details.h. It uses r9 too. */

#define TIME_IN_RED_ZONE -72

/* call_details_take_word, for the frame in rdi. `key` points at the site's `arguments`. */
.macro KEEP_WORD key
    mov (\key), \key
    mov ARGUMENTS_SAVED_OFFSET(\key), %r8
    mov (%rsp, %r8), %r8
    and ARGUMENTS_WORD_MASK(\key), %r8
    mov %r8, FRAME_KEPT_WORD(%rdi)
    movl $FRAME_KEEPS_WORD, FRAME_FLAGS(%rdi)
.endm

/* value_rows_find_word, for the frame in rdi. Leaves the row in r9. */
.macro FIND_ROW none
    mov FRAME_FUNCTION(%rdi), %r8
    mov FUNCTION_VALUES(%r8), %r8
    test %r8, %r8
    jz \none
    mov FRAME_KEPT_WORD(%rdi), %rdx
    imul $VALUES_HASH, %rdx, %rcx
    shr $VALUES_HASH_SHIFT, %rcx
    sub $SLOT_BYTES, %ecx
.Lnext_slot:
    add $SLOT_BYTES, %ecx
    and $VALUES_SLOT_MASK, %ecx
    mov VALUES_SLOTS + SLOT_ROW(%r8, %rcx), %r9
    test %r9, %r9
    jz .Lno_row
    cmp %rdx, VALUES_SLOTS + SLOT_WORD(%r8, %rcx)
    jne .Lnext_slot
.Lhas_row:
.endm

/* EXIT goes on here for a frame with any flag. The clock is in rax, and the frame in rdi. */
.macro EXIT_WITH_WORD
    cmpl $FRAME_KEEPS_WORD, FRAME_FLAGS(%rdi)
    jne .Lslow_now0
    mov %r9, -64(%rsp)
    FIND_ROW .Lword_slow_now
    STEP THREAD_INNER_TICKS, .Lword_slow_now, .Lword_slow_now
    sub FRAME_START(%rdi), %rdx
    mov %edx, TIME_IN_RED_ZONE(%rsp)
    mov %edx, %ecx
    IS_IN_RANGE %r9, .Lslowword, ROW_ON_CPU
    mov %rax, %rcx
    sub FRAME_START_TICKS(%rdi), %rcx
    RECORD_ON_CPU word
    mov TIME_IN_RED_ZONE(%rsp), %edx
    mov ROW_NODE(%r9), %rdi
    incq NODE_CALLS(%rdi)
    add %rdx, NODE_ON_CPU_TIME(%rdi)
    RAISE_BUCKET %r9, ROW_ON_CPU
    movq $STATE_FAST_ASM, THREAD_STATE(%rsi)
    RESTORE_SCRATCH
    ret

.Lno_row:
    mov VALUES_OTHERS(%r8), %r9
    test %r9, %r9
    jnz .Lhas_row
.Lword_slow_now:
    mov -64(%rsp), %r9
    jmp .Lslow_now0
.Lslowword:
    mov -64(%rsp), %r9
    jmp .Lslow0
.endm
