#include "preload/probe/slow_path.h"

#include "common/control/sequence.h"
#include "common/control/window.h"
#include "preload/probe/call_details.h"
#include "preload/probe/fast_asm.h"
#include "preload/probe/fibers.h"
#include "preload/probe/frames.h"

#include <sys/param.h>

enum { READINGS_MAX = 4 };

static void start_generation(struct thread *thread, uint32_t generation)
{
    frames_restart(thread);
    fibers_restart(thread);
    call_tree_clear(thread);
    ring_close(&thread->ring);
    thread->ring.generation = generation;
}

/* Stores the meter's reading as the thread's last one, and adds `gap` to the thread's values. */
static void advance(struct thread *thread, const uint64_t *gap, uint32_t missing, uint64_t control)
{
    struct meter *meter = &thread->meter;
    struct hwp_thread *stored = meter->stored;
    bool moved = missing;
    thread->partial_events |= missing;
    thread->partial_readings += missing != 0;
    FOR_EACH_BIT (e, thread->events->scheduler)
        moved |= gap[e] != 0;
    if (moved)
        frames_fill(thread, missing);
    thread->blocks = meter->sched.blocks;
    meter->partial = 0;

    sequence_begin(&stored->sequence);
    FOR_EACH_BIT (e, thread->events->available) {
        stored->value[e] += gap[e];
        stored->raw[e] = meter->reading.raw[e];
    }
    stored->control = control;
    sequence_end(&stored->sequence);
    if (thread->events->waits)
        waits_advance(thread, gap);
}

void slow_path_begin_at(struct thread *thread, uint64_t now, uint64_t overhead_ticks)
{
    struct meter *meter = &thread->meter;
    struct hwp_thread *stored = meter->stored;
    /* Pairs with a command's store: its checkpoint is visible once the control word has changed. */
    uint64_t control = __atomic_load_n(meter->control, __ATOMIC_ACQUIRE);
    bool commanded = control != stored->control;
    thread->slow_paths++;
    if (meter->deadline) /* the fast path has ruled out a context switch up to its last reading */
        meter->sched.certain_ticks = stored->raw[0];

    /* The reading must be later than the checkpoint. Retry if a command writes another
     * meanwhile. */
    uint64_t gap[HWP_MAX_EVENTS];
    uint32_t missing;
    for (int attempt = 1;; attempt++) {
        uint64_t checkpoints = __atomic_load_n(&stored->checkpoint.sequence, __ATOMIC_ACQUIRE);
        if (commanded) {
            control = __atomic_load_n(meter->control, __ATOMIC_ACQUIRE);
            meter_read(meter);
            now = clock_now();
        }
        if (sched_read(&meter->sched, now, commanded, &meter->reading))
            stored->raw[thread->events->cpu] = meter->reading.raw[thread->events->cpu];
        meter->reading.raw[0] = now;
        if (thread->events->waits)
            waits_name_kind(thread);
        missing = window_gap(thread->recording->header, stored, control, &meter->reading, gap);
        if (!commanded || attempt == READINGS_MAX ||
            checkpoints == __atomic_load_n(&stored->checkpoint.sequence, __ATOMIC_ACQUIRE))
            break;
    }
    gap[0] = distance(overhead_ticks, gap[0]);
    if (thread->events->cpu)
        gap[thread->events->cpu] = MIN(gap[thread->events->cpu], gap[0]);
    if (thread->events->waits && !(missing & thread->events->waits))
        window_fit_waits(thread->recording->header, gap);
    if (window_generation(control) != window_generation(stored->control))
        start_generation(thread, window_generation(control));
    else if (commanded && window_has_mark(stored->control, control))
        call_details_mark(thread);
    if (commanded && (gap[0] || !(control & HWP_CONTROL_PAUSED)))
        frames_wake(thread, now - gap[0]);
    if (commanded || !(control & HWP_CONTROL_PAUSED))
        missing |= meter->partial;
    advance(thread, gap, missing & thread->events->available, control);
    ring_keep_time(&thread->ring, now);
}

void slow_path_begin(struct thread *thread, uint64_t overhead_ticks)
{
    uint64_t now = clock_now();
    meter_read(&thread->meter);
    slow_path_begin_at(thread, now, overhead_ticks);
}

void slow_path_apply_own_command(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    meter_read(meter);
    sched_read(&meter->sched, clock_now(), true, &meter->reading);
    meter->reading.raw[0] = clock_now();
    advance(thread, (uint64_t[HWP_MAX_EVENTS]){0}, 0, meter->stored->control);
    meter->stored->checkpoint.control = 0;
    slow_path_begin(thread, 0);
}

static void add_waits(struct thread *thread, uint64_t *gap)
{
    const struct hwp_header *header = thread->recording->header;
    waits_name_kind(thread);
    window_add_waits(header, thread->meter.stored->raw, thread->meter.reading.raw, gap);
    window_fit_waits(header, gap);
}

static void end(struct thread *thread, bool has_waited)
{
    enum { ASKS_MAX = 2 }; /* under a debugger, every step is a switch */
    struct meter *meter = &thread->meter;
    const struct hwp_thread *stored = meter->stored;
    uint64_t now;
    for (int asks = 0;; asks++) {
        meter_read(meter);
        now = clock_now();
        if (asks == ASKS_MAX || !sched_may_have_switched(&meter->sched, now))
            break;
        if (sched_read(&meter->sched, now, false, &meter->reading))
            meter->stored->raw[thread->events->cpu] = meter->reading.raw[thread->events->cpu];
    }
    meter->reading.raw[0] = now;

    /* Context switches and time off the CPU count even when they fall inside the slow path. */
    uint64_t gap[HWP_MAX_EVENTS] = {0};
    FOR_EACH_BIT (e, has_waited || thread_is_paused(thread)
                         ? 0
                         : thread->events->scheduler & ~thread->events->waits)
        gap[e] = distance(stored->raw[e], meter->reading.raw[e]);
    if (thread->events->cpu)
        gap[0] = gap[thread->events->cpu] =
            MIN(gap[thread->events->cpu], distance(stored->raw[0], now));
    if (thread->events->waits && gap[0])
        add_waits(thread, gap);
    /* If a command has come meanwhile, leave this gap to the next slow_path_begin, which has the
     * checkpoint. */
    if (__atomic_load_n(meter->control, __ATOMIC_ACQUIRE) == stored->control)
        advance(thread, gap, 0, stored->control);
    meter_arm(meter);
    thread->idle_state = thread_is_paused(thread) ? THREAD_PAUSED
                         : fast_asm_arm(thread)   ? THREAD_FAST_ASM
                                                  : THREAD_FAST_C;
}

void slow_path_end(struct thread *thread)
{
    end(thread, false);
}

void slow_path_end_after_wait(struct thread *thread)
{
    end(thread, true);
}

void slow_path_extend(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    uint64_t now = clock_now();
    bool has_stayed_on_cpu = *meter->sched.word == meter->sched.seen &&
                             *meter->control == meter->stored->control &&
                             now - meter->stored->raw[0] <= meter->sched.max_gap;
    meter->stored->raw[0] = has_stayed_on_cpu ? now : meter->stored->raw[0];
}
