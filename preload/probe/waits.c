#include "preload/probe/waits.h"

#include "preload/probe/thread.h"

/* A major fault may block more than once, as for the blocks that say where the page lies. */
enum { BLOCKS_IN_A_FAULT_MAX = 4 };

/* Without the time on the run queue, that of a preemption would go to the faults too. */
static bool has_blocked_in_faults(const struct thread *thread, uint64_t blocks)
{
    const struct sched *sched = &thread->meter.sched;
    bool knows_run_queue = thread->meter.reading.raw[thread->events->wait[HWP_WAIT_RUN_QUEUE]];
    return blocks <= BLOCKS_IN_A_FAULT_MAX * (sched->major_faults - thread->waits.major_faults) &&
           (knows_run_queue || blocks == sched->switches - thread->waits.switches);
}

void waits_name_kind(struct thread *thread)
{
    struct thread_waits *waits = &thread->waits;
    const struct sched *sched = &thread->meter.sched;
    uint64_t *raw = thread->meter.reading.raw, blocks = sched->blocks - thread->blocks;
    const uint8_t *events = thread->events->wait;
    waits->is_in_page_faults = blocks && !waits->call.rule && has_blocked_in_faults(thread, blocks);
    if (waits->is_in_page_faults)
        waits->kind = HWP_WAIT_DISK;
    else if (blocks)
        waits->kind = wait_kind_of(&waits->call, thread->wait_scratch);
    else if (sched->switches != waits->switches && !raw[events[HWP_WAIT_RUN_QUEUE]])
        waits->kind = HWP_WAIT_RUN_QUEUE;
    else
        waits->kind = HWP_WAIT_KINDS;
    /* Time that the thread has lost without blocking was taken by a hypervisor. */
    enum hwp_wait_kind named = waits->kind == HWP_WAIT_KINDS ? HWP_WAIT_OTHER : waits->kind;
    for (enum hwp_wait_kind kind = 0; kind < HWP_WAIT_KINDS; kind++)
        if (kind != HWP_WAIT_RUN_QUEUE)
            raw[events[kind]] = kind == named;
}

void waits_advance(struct thread *thread, const uint64_t *gap)
{
    struct thread_waits *waits = &thread->waits;
    const struct sched *sched = &thread->meter.sched;
    uint64_t ticks = gap[thread->events->wait[HWP_WAIT_DISK]];
    if (waits->is_in_page_faults && ticks && thread->top > thread->frames) {
        struct hwp_wait *wait = (struct hwp_wait *)thread->wait_scratch;
        *wait = (struct hwp_wait){.ticks = ticks,
                                  .count = (uint32_t)(sched->major_faults - waits->major_faults),
                                  .node = thread->top->node_ref,
                                  .system_call = -1,
                                  .kind = HWP_WAIT_DISK,
                                  .flags = HWP_WAIT_PAGE_FAULTS};
        wait_log_add(&waits->log, wait, thread->meter.stored->value[0], thread->top->start[0]);
    }
    if (waits->call.rule && waits->kind != HWP_WAIT_KINDS && waits->kind != HWP_WAIT_RUN_QUEUE) {
        struct wait_call *call = &waits->call;
        call->blocked_ticks = gap[thread->events->wait[waits->kind]] +
                              (call->kind == waits->kind ? call->blocked_ticks : 0);
        call->kind = waits->kind;
    }
    waits->is_in_page_faults = false;
    waits->major_faults = sched->major_faults;
    waits->switches = sched->switches;
}

void waits_enter_call(struct thread *thread, const struct wait_call *call)
{
    thread->waits.call = *call;
    thread->meter.stored->software_counters[HWP_COUNTER_WAITING] =
        wait_kind_announce(call, thread_has_open_calls(thread) ? thread->wait_scratch : NULL);
}

void waits_return_from_call(struct thread *thread)
{
    struct wait_call *interrupted = &thread->waits.interrupted;
    if (interrupted->rule) {
        waits_enter_call(thread, interrupted);
        interrupted->rule = WAIT_NEVER;
    } else {
        waits_leave_calls(thread);
    }
}

void waits_leave_calls(struct thread *thread)
{
    thread->waits.call.rule = thread->waits.interrupted.rule = WAIT_NEVER;
    thread->meter.stored->software_counters[HWP_COUNTER_WAITING] = 0;
}
