/* signal_block: keeps the host's signal handlers out of a short stretch of the probe. Where a
 * seccomp filter forbids that, it does nothing. */
#pragma once
#include "preload/os/syscall.h"

#include <signal.h>

struct saved_signals {
    uint64_t mask;
    bool were_blocked;
};

static inline void signal_block(struct saved_signals *saved)
{
    /* The kernel kills a thread that has blocked the signal for a fault of its own. */
    const uint64_t all_but_faults = ~(1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1) |
                                      1ULL << (SIGSYS - 1) | 1ULL << (SIGTRAP - 1));
    saved->were_blocked = !sys(rt_sigprocmask, SIG_BLOCK, (long)&all_but_faults, (long)&saved->mask,
                               sizeof saved->mask);
}

static inline void signal_unblock(const struct saved_signals *saved)
{
    if (saved->were_blocked)
        sys(rt_sigprocmask, SIG_SETMASK, (long)&saved->mask, 0, sizeof saved->mask);
}
