/* ticks: the clock of a recording. Safe in the probe: it calls nothing. */
#pragma once
#include "hwp_format.h"

/* The clock that HWP_CLOCK_CPU names. */
static inline uint64_t ticks_of_cpu(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* value * to / from, for rates under 2^32 * 4, with no wide division. */
static inline uint64_t ticks_scale(uint64_t value, uint64_t to, uint64_t from)
{
    return value / from * to + value % from * to / from;
}

static inline uint64_t ticks_from_ns(const struct hwp_header *header, uint64_t ns)
{
    return ticks_scale(ns, header->ticks_per_second, 1000000000);
}

/* Between two readings of any counter; never negative. */
static inline uint64_t distance(uint64_t from, uint64_t to)
{
    return (int64_t)(to - from) > 0 ? to - from : 0;
}
