#include "preload/counters/clock.h"

#include "preload/arch/arch.h"
#include "preload/base/sys.h"

#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <time.h>

enum { BILLION = 1000000000, SETTLE_NS = 2000000 };

struct instant {
    uint64_t ticks, ns;
};

enum hwp_clock clock_kind;
static uint64_t settled_rate;
static struct instant origin;

uint64_t clock_ask(int clock_id)
{
    struct timespec now = {0};
    sys(clock_gettime, clock_id, (long)&now);
    return (uint64_t)now.tv_sec * BILLION + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic_ns(void)
{
    return clock_ask(CLOCK_MONOTONIC);
}

/* The tightest of several tries. */
static struct instant both_clocks(void)
{
    struct instant best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = ticks_of_cpu(), ns = clock_ask(CLOCK_MONOTONIC_RAW);
        uint64_t width = ticks_of_cpu() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct instant){before + width / 2, ns};
        }
    }
    return best;
}

/* A kernel that has gone back to one of these has seen the CPU's counter misbehave. */
static bool cpu_clock_is_sound(void)
{
    char name[32];
    int mode = PR_TSC_ENABLE;
    sys(prctl, PR_GET_TSC, (long)&mode);
    sys_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
                  sizeof name);
    return mode == PR_TSC_ENABLE && strcmp(name, "hpet\n") && strcmp(name, "acpi_pm\n") &&
           strcmp(name, "jiffies\n");
}

void clock_start(void)
{
    clock_kind = cpu_clock_is_sound() ? HWP_CLOCK_CPU : HWP_CLOCK_MONOTONIC;
    settled_rate = clock_kind == HWP_CLOCK_CPU ? arch_tick_rate() : BILLION;
    if (!settled_rate)
        origin = both_clocks();
}

uint64_t clock_rate(void)
{
    if (likely(settled_rate))
        return settled_rate;
    struct instant now = both_clocks();
    uint64_t ticks = now.ticks - origin.ticks, ns = MAX(now.ns - origin.ns, 1);
    for (; ns >> 32; ns >>= 1)
        ticks >>= 1;
    return ticks_scale(ticks, BILLION, ns);
}

void clock_settle(void)
{
    if (settled_rate)
        return;
    uint64_t waited = clock_ask(CLOCK_MONOTONIC_RAW) - origin.ns;
    if (waited < SETTLE_NS)
        sys_nap((long)(SETTLE_NS - waited));
    settled_rate = clock_rate();
}
