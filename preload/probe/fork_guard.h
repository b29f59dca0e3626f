/* fork_guard: a page that the kernel zeroes in the child of any fork (MADV_WIPEONFORK). The probe
 * checks it before it writes to the recording, so a child never writes to its parent's file. */
#pragma once
#include "preload/os/memory.h"

#include <stdint.h>

enum phase {
    PHASE_FORKED, /* the child of a fork, which still has its parent's session */
    /* A thread of that child is opening the child's own session. */
    PHASE_ADOPTING,
    PHASE_IDLE, /* nothing is measured yet */
    PHASE_MEASURING,
    PHASE_COUNTING, /* the clock may not be read: calls are only counted */
};

struct fork_guard {
    /* The fast paths compare thread->state with these, which checks the fork guard at no extra
     * cost. While measuring they are THREAD_FAST_ASM, THREAD_FAST_C and THREAD_PAUSED. Otherwise
     * they are 0, which no state equals. */
    uintptr_t fast_asm, fast_c, paused;
    uint32_t phase;
    int pid;
} __attribute__((aligned(MEMORY_PAGE_MAX)));

extern struct fork_guard fork_guard;

void fork_guard_start(void);
void fork_guard_enter(enum phase phase);

/* In PHASE_FORKED: lets entry stubs use tls.skip_counters, and keeps the fast paths closed. */
void fork_guard_allow_skips(void);

static inline enum phase fork_guard_phase(void)
{
    return __atomic_load_n(&fork_guard.phase, __ATOMIC_ACQUIRE);
}
