/* The common path: a known path, on a thread that has not left its CPU, with ordinary figures. */
#include "preload/probe/probe.h"

#include "preload/probe/frames.h"
#include "preload/probe/paths.h"
#include "preload/probe/traces.h"
#include "preload/process.h"
#include "preload/recording/totals.h"

/* The clock on both sides of the other counters, which may take system calls of uneven length. */
struct stamps {
    uint64_t before, after;
};

static inline struct stamps read_counters(struct meter *meter)
{
    uint64_t before = clock_now();
    if (sources.own)
        meter_read(meter);
    return (struct stamps){before, sources.own != sources.tallies ? clock_now() : before};
}

static inline void step(struct meter *meter, struct stamps now, uint64_t share_ticks)
{
    meter_step(meter, now.after, share_ticks + now.after - now.before);
}

/* In a pause, a path that has been taken before needs nothing. */
static bool passes_in_pause(struct thread *thread, const struct site *site)
{
    thread_claim(thread);
    bool passes = *thread->meter.control == thread->meter.record->control &&
                  table_find(&thread->paths, site, thread->top->node)->key;
    thread_release(thread);
    return passes;
}

struct ticket *probe_enter(struct site *site, struct registers *registers)
{
    struct thread *thread = tls.common;
    if (unlikely(thread->state != process_gate.open)) {
        bool passes = thread->state == process_gate.paused && !site->entry_only &&
                      passes_in_pause(thread, site);
        return passes ? NULL : probe_enter_unknown(site, registers);
    }
    thread_claim(thread);
    const struct table_entry *path = table_find(&thread->paths, site, thread->top->node);
    if (unlikely(!path->key))
        path = &paths_unknown;
    struct ticket *ticket = thread->top[1].ticket;
    if (unlikely(!paths_is_trusted(path, registers->return_address) || !ticket)) {
        thread_release(thread);
        return probe_enter_unknown(site, registers);
    }
    ticket->return_address = registers->return_address;
    ticket->record = registers->record;

    struct meter *meter = &thread->meter;
    struct stamps now = read_counters(meter);
    if (unlikely(!meter_is_quiet(meter, now.after)))
        return probe_enter_stale(site, registers, thread, now.before);
    step(meter, now, meter->shares->outer_ticks);
    frames_show(frames_push(thread, path, arch_caller_sp(registers), ENTRY_COMMON));
    thread_release(thread);
    return ticket;
}

uintptr_t probe_exit(struct ticket *ticket, struct registers *registers)
{
    struct thread *thread = tls.common;
    if (unlikely(thread->state != process_gate.open))
        return probe_exit_unknown(ticket, registers);
    thread_claim(thread);
    struct meter *meter = &thread->meter;
    const struct frame *frame = thread->top;
    struct stamps now = read_counters(meter);
    if (unlikely(frame->ticket != ticket || frame->flags || !meter_is_quiet(meter, now.after)))
        return probe_exit_long(ticket, registers, thread, now.before);
    step(meter, now, meter->shares->inner_ticks);

    uint64_t value[HWP_MAX_EVENTS], elapsed = now.after - frame->start_ticks;
    value[0] = meter->record->value[0] - frame->start[0];
    FOR_EACH_BIT (e, sources.own)
        value[e] = distance(frame->start[e], meter->record->value[e]);
    if (unlikely(!totals_are_plain(frame->cell, value) ||
                 !ring_takes_quiet(&thread->ring, elapsed) || !traces_can_skip(thread, value[0])))
        return probe_exit_long(ticket, registers, thread, now.after);
    thread->top--;
    frame->node->start_time = 0;
    totals_add_plain(frame->cell, frame->node, value);
    ring_add_quiet(&thread->ring, ticket->node, now.after, elapsed, value);
    thread_release(thread);
    return 0;
}
