/* clock: the ticks that calls are timed in. Safe in the probe. */
#pragma once
#include "common/control/ticks.h"
#include "common/util/util.h"

extern enum hwp_clock clock_kind;

/* Picks the clock. Call it early: clock_settle waits until 2 ms have passed since this call. */
void clock_start(void);

/* Switches to CLOCK_MONOTONIC. Only while no recording holds times from the CPU's clock. */
void clock_avoid_cpu(void);

/* Fixes the rate, once it is known to a few parts in 100,000. */
void clock_settle(void);

/* Ticks a second. */
uint64_t clock_rate(void);

/* A POSIX clock in nanoseconds, or 0 if the system call fails. */
uint64_t clock_ask(int clock_id);

uint64_t clock_monotonic_ns(void);

static inline uint64_t clock_now(void)
{
    return likely(clock_kind == HWP_CLOCK_CPU) ? ticks_of_cpu() : clock_monotonic_ns();
}

static inline uint64_t clock_ticks(uint64_t ns)
{
    return ticks_scale(ns, clock_rate(), 1000000000);
}

static inline uint64_t clock_ns(uint64_t ticks)
{
    return ticks_scale(ticks, 1000000000, clock_rate());
}
