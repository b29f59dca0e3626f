#include "preload/probe/fork_guard.h"

#include "preload/os/syscall.h"
#include "preload/probe/thread.h"

#include <sys/mman.h>

struct fork_guard fork_guard;

void fork_guard_start(void)
{
    memory_replace(&fork_guard, sizeof fork_guard);
    sys(madvise, (long)&fork_guard, sizeof fork_guard, MADV_WIPEONFORK);
}

void fork_guard_enter(enum phase phase)
{
    bool measuring = phase == PHASE_MEASURING;
    fork_guard.fast_asm = measuring ? THREAD_FAST_ASM : 0;
    fork_guard.fast_c = measuring ? THREAD_FAST_C : 0;
    fork_guard.paused = measuring ? THREAD_PAUSED : 0;
    fork_guard.pid = (int)sys(getpid, 0);
    __atomic_store_n(&fork_guard.phase, phase, __ATOMIC_RELEASE);
}

/* The stubs test its low byte, and no thread's state has this value. */
void fork_guard_allow_skips(void)
{
    fork_guard.fast_asm = UINTPTR_MAX;
}
