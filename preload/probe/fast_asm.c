#include "preload/probe/fast_asm.h"

#include "preload/probe/frames.h"
#include "preload/probe/polls.h"
#include "preload/probe/probe.h"
#include "preload/probe/stubs.h"

#include <sys/param.h>

void fast_asm_start(struct probe *probe)
{
    const struct event_set *events = &probe->recording->events;
    const struct perf_plan *plan = &probe->counters->perf;
    const struct settings *settings = &probe->recording->settings;
    const struct perf_layout *group = &plan->layouts[0];
    unsigned first = events->per_call ? (unsigned)__builtin_ctz(events->per_call) : 0;
    bool are_adjacent = events->per_call >> first == (1U << events->per_call_count) - 1;
    bool are_one_group = !events->per_call ||
                         (plan->count == 1 && group->user_reads && group->mask == events->per_call);
    if (are_one_group && !plan->is_hybrid && clock_kind == HWP_CLOCK_CPU &&
        !settings->stacks_one_in && !settings->probe_in_c)
        probe->stub = arch_use_fast_path(events->per_call_count, are_adjacent ? first : 0);
}

/* The assembly fast path computes a call's count as a signed 32-bit difference, and leaves
 * FRAME_FILLED frames to C. So it must stop before the oldest unfilled call can have counted 2^31.
 * This function does not branch on the frame, since calibration measures it. */
static void limit_call_length(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    uint64_t all_are_filled = -(uint64_t)(thread->top->flags & FRAME_FILLED);
    meter->unfilled_since += (meter->stored->raw[0] - meter->unfilled_since) & all_are_filled;
    meter->deadline =
        MIN(meter->deadline, meter->unfilled_since + meter_narrow_ticks(&thread->meter));
}

/* Once that deadline has passed, fills the open frames so that new calls can take the fast path. */
static void fill_long_calls(struct thread *thread, uint64_t now)
{
    if (thread->events->per_call &&
        now - thread->meter.unfilled_since >= meter_narrow_ticks(&thread->meter)) {
        frames_fill(thread, 0);
        thread->meter.unfilled_since = now;
    }
}

bool fast_asm_arm(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    struct fast_asm *fast_asm = &thread->fast_asm;
    if (thread->probe->stub == arch_enter || (thread->events->per_call && !meter->perf.user_reads))
        return false;
    const struct entry_overhead *overhead = &meter->overheads->entry[ENTRY_FAST];
    fast_asm->inner_ticks = meter->overheads->inner_ticks;
    fast_asm->outer_ticks = meter->overheads->outer_ticks;
    fast_asm->first_lock =
        thread->events->per_call ? &meter->perf.groups[0].members[0].page->lock : NULL;
    fast_asm->locks = fast_asm->forced_miss;
    uint32_t i = 0;
    FOR_EACH_BIT (e, thread->events->per_call) {
        const struct perf_member *member = &meter->perf.groups[0].members[i];
        fast_asm->counters[i++] =
            (struct fast_asm_counter){.outer = overhead->whole[e] - overhead->inner[e],
                                      .whole = overhead->whole[e],
                                      .index = member->index,
                                      .low = member->counter_low,
                                      .event_offset = (uint8_t)(e * sizeof(uint64_t))};
        fast_asm->locks += member->lock;
    }
    fast_asm->expected = meter->expected + fast_asm->locks;
    if (thread->events->per_call)
        limit_call_length(thread);
    return true;
}

uintptr_t fast_asm_enter_stale(struct site *site, struct registers *registers)
{
    uint64_t now = clock_now();
    meter_read(&tls.thread->meter);
    fill_long_calls(tls.thread, now);
    return probe_enter_stale(site, registers, tls.thread, now);
}

__attribute__((noinline)) static uintptr_t exit_call(struct registers *registers,
                                                     struct thread *thread, uint64_t now)
{
    struct meter *meter = &thread->meter;
    uint32_t locks = 0;
    uint32_t i = 0;
    FOR_EACH_BIT (e, thread->events->per_call) {
        const struct fast_asm_counter *counter = &thread->fast_asm.counters[i];
        meter->reading.raw[e] =
            meter->stored->raw[e] + (uint32_t)(counter->seen_low - counter->low);
        locks += meter->perf.groups[0].members[i++].page->lock;
    }
    /* Read again if the counters moved to other registers or their low halves may have wrapped.
     * Both cases share one calibration, so they must share one branch; without `volatile` the
     * compiler may emit two. */
    volatile bool must_reread = (locks != thread->fast_asm.locks) | (now >= meter->whole_until);
    if (thread->events->per_call && must_reread) {
        meter_read(meter);
        meter_deduct(meter, meter->overheads->reread_exit);
        thread->fast_asm.has_reread = true;
    }
    fill_long_calls(thread, now);
    return probe_exit_slow(registers, thread, now);
}

uintptr_t fast_asm_exit_slow(struct registers *registers, uint64_t now)
{
    struct thread *thread = tls.thread;
    return polls_top_is_fast(thread) ? polls_exit(registers, thread, now)
                                     : exit_call(registers, thread, now);
}
