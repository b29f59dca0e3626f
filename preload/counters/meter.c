#include "preload/counters/meter.h"

#include "preload/recording/event_marks.h"
#include "preload/recording/recording.h"

#include <sys/param.h>

/* Times in the ring have 32 bits, so the slow path must run before they can wrap. */
enum { UNCHECKED_TICKS_MAX = 1 << 29, UNCHECKED_NS_MAX = 200000000 };

void meter_open(struct meter *meter, bool may_map)
{
    struct hwp_thread *stored = meter->stored;
    meter->unchecked_ticks = MIN(clock_ticks(UNCHECKED_NS_MAX), UNCHECKED_TICKS_MAX);
    sched_open(&meter->sched, &meter->counters->sched, meter->recording, may_map);
    bool is_calibration = meter->control != &meter->recording->header->control;
    meter->perf.plan = &meter->counters->perf;
    meter->perf.recording = meter->recording;
    perf_open(&meter->perf, may_map, is_calibration);
    if (!is_calibration)
        event_marks_unproven(meter->recording);
    meter->reading = (struct hwp_reading){.valid = 1 | meter->events->software_counters |
                                                   meter->events->goroutine_states};
    meter_read(meter);
    sched_read(&meter->sched, clock_now(), true, &meter->reading);
    meter->reading.raw[0] = clock_now();
    for (uint32_t e = 0; e < meter->events->count; e++)
        stored->raw[e] = meter->reading.raw[e];
    stored->value[0] = MAX(stored->value[0], 1);
    meter->deadline = 0;
    meter->overheads =
        &meter->counters->overheads[meter->perf.lacks_kernel][meter->perf.user_reads];
}

void meter_close(struct meter *meter)
{
    sched_close(&meter->sched);
    perf_close(&meter->perf);
}

void meter_read(struct meter *meter)
{
    struct hwp_reading *reading = &meter->reading;
    uint32_t was_valid = (uint32_t)reading->valid;
    FOR_EACH_BIT (e, meter->events->software_counters)
        reading->raw[e] = meter->stored->software_counters[meter->events->list.specs[e].detail];
    if (meter->events->faults)
        sched_read_faults(&meter->sched, reading);
    if (meter->events->perf)
        meter->partial |= perf_read(&meter->perf, reading);
    meter->partial |= meter->events->per_call & ~(was_valid & (uint32_t)reading->valid);
}

/* Runs the same instructions whatever the counts are, since calibration measures it. */
static uint32_t events_that_counted(const struct meter *meter)
{
    uint32_t mask = 0;
    FOR_EACH_BIT (e, meter->events->perf)
        mask |= (uint32_t)(meter->reading.raw[e] != 0) << e;
    return mask;
}

void meter_arm(struct meter *meter)
{
    uint32_t proven = events_that_counted(meter) & meter->events->unproven;
    if (unlikely(proven))
        event_marks_prove(meter->recording, proven);
    const struct hwp_thread *stored = meter->stored;
    uint64_t now = stored->raw[0];
    bool is_sound = !(meter->events->available & ~meter->reading.valid) &&
                    now - meter->sched.certain_ticks <= meter->sched.max_gap;
    meter->expected = (uint32_t)stored->control + meter->sched.seen;
    meter->whole_until = now + 2 * meter_narrow_ticks(meter);
    meter->deadline = is_sound ? MIN(meter->sched.deadline, now + meter->unchecked_ticks) : 0;
    meter->overheads =
        &meter->counters->overheads[meter->perf.lacks_kernel][meter->perf.user_reads];
}
