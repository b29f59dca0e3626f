/* What the assembly fast paths do with their thread, which is in rsi. A file that uses STEP defines
 * `counters`, and a quadword `zero`. */
#include "preload/probe/arch/offsets.h"

/* thread_claim, if the thread's state equals fork_guard.fast_asm. */
.macro CLAIM refused
    mov fork_guard + GUARD_FAST_ASM(%rip), %rax
    cmp %rax, THREAD_STATE(%rsi)
    jne \refused
    mov %rsp, THREAD_STATE(%rsi)
.endm

/* Neither rdtsc nor rdpmc waits for earlier instructions without the fence. */
.macro READ_CLOCK
    lfence
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
.endm

/* meter_has_stayed_on_cpu and meter_step, at the time in rax. Leaves the thread's time in rdx. */
.macro STEP overhead, moved, stale, overhead_base=%rsi
    mov THREAD_CONTROL(%rsi), %rdx
    mov THREAD_SWITCH_WORD(%rsi), %r8
    mov (%rdx), %edx
    add (%r8), %edx
    .if counters
    mov THREAD_FIRST_LOCK(%rsi), %r8
    EACH_COUNTER ADD_LOCK
    .endif
    cmp THREAD_EXPECTED(%rsi), %edx
    jne \moved
    cmp THREAD_DEADLINE(%rsi), %rax
    jae \stale
    mov THREAD_STORED(%rsi), %r8
    mov %rax, %rdx
    sub STORED_RAW(%r8), %rdx
    cmp THREAD_MAX_GAP(%rsi), %rdx
    ja \stale
    mov %rax, STORED_RAW(%r8)
    sub \overhead(\overhead_base), %rdx
    cmovs zero(%rip), %rdx
    add STORED_VALUE(%r8), %rdx
    mov %rdx, STORED_VALUE(%r8)
.endm
