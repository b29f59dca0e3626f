#pragma once
#include "preload/arch/arch.h"
#include "preload/probe/thread.h"
static inline bool tuned_arm(struct thread *thread)
{
    (void)thread;
    return false;
}
static inline arch_stub *tuned_stub(void)
{
    return arch_enter;
}
