/* fast_path: the fast path in C; see probe.h. */
#include "preload/probe/probe.h"

#include "preload/probe/call_details.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/frames.h"
#include "preload/probe/polls.h"
#include "preload/probe/value_rows.h"
#include "preload/recording/stats.h"

/* The clock before and after reading the other counters, which may take system calls of varying
 * length. */
struct stamps {
    uint64_t before, after;
};

static inline struct stamps read_counters(struct meter *meter)
{
    uint64_t before = clock_now();
    if (meter->events->per_call)
        meter_read(meter);
    return (struct stamps){
        before, meter->events->per_call != meter->events->software_counters ? clock_now() : before};
}

static inline void step(struct meter *meter, struct stamps now, uint64_t overhead_ticks)
{
    meter_step(meter, now.after, overhead_ticks + now.after - now.before);
}

static inline bool is_top_call(const struct thread *thread, const struct registers *registers)
{
    return thread->top->sp == arch_call_sp(registers) &&
           thread->top->return_address == registers->return_address;
}

/* A start command takes the thread's checkpoint before it changes the control word. A call that
 * begins in between needs its own reading, or it would be charged from the checkpoint on. */
static inline bool is_still_paused(const struct thread *thread)
{
    return !__atomic_load_n(&thread->recording->header->command_ticks, __ATOMIC_ACQUIRE) &&
           *thread->meter.control == thread->meter.stored->control;
}

/* A call that begins in a pause may outlast the pause, so it gets a frame. No counter is read. */
static uintptr_t enter_in_pause(struct thread *thread, struct site *site,
                                struct registers *registers)
{
    thread_claim(thread);
    const struct table_entry *path =
        call_tree_find_cached(thread, &thread->paused_paths, site, registers);
    uintptr_t thunk = path && is_still_paused(thread) ? path->thunk : 0;
    if (thunk)
        frames_push_dormant(thread, frames_prepare(thread, path, arch_call_sp(registers),
                                                   registers->return_address));
    thread_release(thread);
    return thunk ? thunk : probe_enter_unknown(site, registers);
}

static uintptr_t exit_in_pause(struct thread *thread, struct registers *registers)
{
    thread_claim(thread);
    const struct frame *frame = thread->top;
    bool is_dropped = is_top_call(thread, registers) && frame->flags == FRAME_DORMANT &&
                      frame->node->start_time == HWP_START_PAUSED && is_still_paused(thread);
    if (is_dropped) {
        frame->node->start_time = 0;
        thread->top--;
    }
    thread_release(thread);
    return is_dropped ? 0 : probe_exit_unknown(registers);
}

__attribute__((always_inline)) static inline uintptr_t
enter_by_path(struct thread *thread, struct site *site, struct registers *registers,
              const struct table_entry *path, bool keeps_word)
{
    struct meter *meter = &thread->meter;
    struct stamps now = read_counters(meter);
    if (unlikely(!meter_has_stayed_on_cpu(meter, now.after)))
        return probe_enter_stale(site, registers, thread, now.before);
    step(meter, now, meter->overheads->outer_ticks);
    struct frame *frame =
        frames_prepare(thread, path, arch_call_sp(registers), registers->return_address);
    if (keeps_word)
        frame->flags = call_details_take_word(frame, site, registers);
    frames_push(thread, frame, ENTRY_FAST);
    frames_publish(thread, frame);
    uintptr_t thunk = path->thunk;
    thread_release(thread);
    return thunk;
}

/* Calibration does not know the instructions that keep a word, so perf events rule them out. */
__attribute__((noinline)) static uintptr_t
enter_after_miss(struct thread *thread, struct site *site, struct registers *registers)
{
    const struct table_entry *path =
        !thread->events->perf && site->arguments && site->arguments->is_one_word
            ? call_tree_find_cached(thread, &thread->paths, call_details_cache_key(site), registers)
            : NULL;
    if (path)
        return enter_by_path(thread, site, registers, path, true);
    thread_release(thread);
    return probe_enter_unknown(site, registers);
}

uintptr_t probe_enter(struct site *site, struct registers *registers)
{
    struct thread *thread = tls.fast_thread;
    if (unlikely(thread->state != fork_guard.fast_c))
        return thread->state == fork_guard.paused && !site->entry_only
                   ? enter_in_pause(thread, site, registers)
                   : probe_enter_unknown(site, registers);
    thread_claim(thread);
    const struct table_entry *path = call_tree_find_cached(thread, &thread->paths, site, registers);
    if (unlikely(!path))
        return enter_after_miss(thread, site, registers);
    return enter_by_path(thread, site, registers, path, false);
}

/* `row` is that of the call's word, or NULL. */
__attribute__((always_inline)) static inline uintptr_t exit_on_cpu(struct thread *thread,
                                                                   struct registers *registers,
                                                                   struct stamps now,
                                                                   struct value_row *row)
{
    struct meter *meter = &thread->meter;
    const struct frame *frame = thread->top;
    step(meter, now, meter->overheads->inner_ticks);

    uint64_t value[HWP_MAX_EVENTS], elapsed = now.after - frame->start_ticks;
    value[0] = meter->stored->value[0] - frame->start[0];
    FOR_EACH_BIT (e, thread->events->per_call)
        value[e] = distance(frame->start[e], meter->stored->value[e]);
    if (unlikely(!stats_are_in_fast_range(&frame->function->stats, value) ||
                 (row && !stats_are_in_fast_range(&row->stats, value)) ||
                 !ring_takes_on_cpu(&thread->ring, elapsed) ||
                 thread_stack_is_due(thread, value[0])))
        return probe_exit_slow(registers, thread, now.after);
    thread->top--;
    frame->node->start_time = 0;
    stats_add_fast(&frame->function->stats, frame->node, value);
    if (row) {
        row->node->calls++;
        stats_add_fast(&row->stats, row->node, value);
    }
    ring_add_on_cpu(&thread->ring, frame->node_ref, now.after, elapsed, value);
    thread_release(thread);
    return 0;
}

__attribute__((noinline)) static uintptr_t
exit_unusual(struct thread *thread, struct registers *registers, struct stamps now)
{
    const struct frame *frame = thread->top;
    struct value_row *row = !thread->events->perf && frame->flags == FRAME_WORD &&
                                    is_top_call(thread, registers) &&
                                    meter_has_stayed_on_cpu(&thread->meter, now.after)
                                ? value_rows_find_word(frame->function, frame->word)
                                : NULL;
    if (row)
        return exit_on_cpu(thread, registers, now, row);
    return polls_top_is_fast(thread) ? polls_exit(registers, thread, now.before)
                                     : probe_exit_slow(registers, thread, now.before);
}

uintptr_t probe_exit(struct registers *registers)
{
    struct thread *thread = tls.fast_thread;
    if (unlikely(thread->state != fork_guard.fast_c))
        return thread->state == fork_guard.paused ? exit_in_pause(thread, registers)
                                                  : probe_exit_unknown(registers);
    thread_claim(thread);
    struct meter *meter = &thread->meter;
    struct stamps now = read_counters(meter);
    if (unlikely(!is_top_call(thread, registers) || thread->top->flags ||
                 !meter_has_stayed_on_cpu(meter, now.after)))
        return exit_unusual(thread, registers, now);
    return exit_on_cpu(thread, registers, now, NULL);
}
