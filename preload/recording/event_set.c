#include "preload/recording/event_set.h"

#include "preload/os/clock.h"

static void describe(struct source *source, const struct event_spec *spec)
{
    enum { BOTH = HWP_EVENT_USER | HWP_EVENT_KERNEL };
    static const struct source usual[] = {
        [HWP_SOURCE_CLOCK] = {"the CPU's clock", BOTH | HWP_EVENT_TICKS,
                              .on_cpu = HWP_ON_CPU_AS_TIME},
        [HWP_SOURCE_CPU] = {NULL, BOTH | HWP_EVENT_TICKS, .on_cpu = HWP_ON_CPU_AS_TIME},
        [HWP_SOURCE_SWITCHES] = {NULL, BOTH, .on_cpu = HWP_ON_CPU_ZERO},
        [HWP_SOURCE_FAULTS] = {"getrusage", BOTH, .on_cpu = HWP_PER_CALL},
        [HWP_SOURCE_PERF] = {NULL, 0, .on_cpu = HWP_PER_CALL},
        [HWP_SOURCE_SOFTWARE_COUNTER] = {"counted in user space", HWP_EVENT_USER,
                                         .on_cpu = HWP_PER_CALL},
        [HWP_SOURCE_GOROUTINE] = {"hooks in Go's scheduler", BOTH | HWP_EVENT_TICKS,
                                  .on_cpu = HWP_ON_CPU_ZERO},
        [HWP_SOURCE_WAIT] = {"the kernel, and hooks around system calls", BOTH | HWP_EVENT_TICKS,
                             .on_cpu = HWP_ON_CPU_ZERO},
    };
    if (*spec->reason)
        *source = (struct source){.flags = HWP_EVENT_UNAVAILABLE, .on_cpu = HWP_ON_CPU_ZERO};
    else if (!source->on_cpu && !source->flags)
        *source = usual[spec->source];
    if (spec->source == HWP_SOURCE_CLOCK && clock_kind == HWP_CLOCK_MONOTONIC)
        source->method = "clock_gettime";
    if (spec->source == HWP_SOURCE_GOROUTINE && spec->detail == HWP_GOROUTINE_RUNNING &&
        !*spec->reason)
        source->on_cpu = HWP_ON_CPU_AS_TIME;
}

void event_set_sort(struct event_set *events)
{
    uint32_t masks[HWP_SOURCE_WAIT + 1] = {0};
    events->count = (uint32_t)events->list.count;
    events->available = 0;
    for (uint32_t e = 0; e < events->count; e++) {
        const struct event_spec *spec = &events->list.specs[e];
        describe(&events->of[e], spec);
        masks[spec->source] |= (uint32_t) !*spec->reason << e;
        if (spec->source == HWP_SOURCE_WAIT)
            events->wait[spec->detail] = (uint8_t)e;
        events->available |= masks[spec->source];
    }
    events->perf = masks[HWP_SOURCE_PERF];
    events->faults = masks[HWP_SOURCE_FAULTS];
    events->software_counters = masks[HWP_SOURCE_SOFTWARE_COUNTER];
    events->goroutine_states = masks[HWP_SOURCE_GOROUTINE];
    events->waits = masks[HWP_SOURCE_WAIT];
    events->scheduler = masks[HWP_SOURCE_CPU] | masks[HWP_SOURCE_SWITCHES] | events->waits;
    events->per_call = events->perf | events->faults | events->software_counters;
    events->per_call_count = (uint32_t)__builtin_popcount(events->per_call);
    events->cpu = masks[HWP_SOURCE_CPU] ? (uint32_t)__builtin_ctz(masks[HWP_SOURCE_CPU]) : 0;
    events->switches =
        masks[HWP_SOURCE_SWITCHES] ? (uint32_t)__builtin_ctz(masks[HWP_SOURCE_SWITCHES]) : 0;
}
