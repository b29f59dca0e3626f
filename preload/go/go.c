#include "preload/go/go.h"

#include "preload/collect/software_counters.h"
#include "preload/go/calibrate.h"
#include "preload/go/goroutine.h"
#include "preload/probe/state.h"
#include "preload/recording/event_marks.h"

enum {
    HOOKS_OF_SCHEDULER = 1 << GO_HOOK_STATUS | 1 << GO_HOOK_PREEMPT | 1 << GO_HOOK_COROUTINE,
    HOOKS_OF_TASKS = 1 << GO_HOOK_SYSCALL_ENTER | 1 << GO_HOOK_SYSCALL_EXIT |
                     1 << GO_HOOK_ASSIST_ENTER | 1 << GO_HOOK_ASSIST_EXIT,
    HOOKS_OF_WAITS = 1 << GO_HOOK_SYSCALL | 1 << GO_HOOK_SYSCALL_EXIT | 1 << GO_HOOK_LOCK_ENTER |
                     1 << GO_HOOK_LOCK_EXIT | 1 << GO_HOOK_PARK | 1 << GO_HOOK_PARKED_CHANNEL |
                     1 << GO_HOOK_PARKED_SLEEP | 1 << GO_HOOK_PARKED_POLL,
    COUNTERS_OF_IO = 1 << HWP_COUNTER_READ_BYTES | 1 << HWP_COUNTER_WRITE_BYTES |
                     1 << HWP_COUNTER_IO_CALLS | 1 << HWP_COUNTER_FSYNCS,
};

struct go_state go_state;

uint32_t go_hooks_wanted(void)
{
    const struct event_set *events = &probe_current->recording->events;
    return GO_HOOKS_REQUIRED | (events->available & ~1U ? HOOKS_OF_SCHEDULER : 0) |
           (events->goroutine_states ? HOOKS_OF_TASKS : 0) | (events->waits ? HOOKS_OF_WAITS : 0) |
           (events_counting(HOOK_ALLOCATIONS) ? 1 << GO_HOOK_ALLOCATE : 0);
}

/* The live heap lacks nothing for these reasons: it holds only the blocks of C code, and the
 * analyzer reads Go's own samples. */
static void mark_unseen_events(uint32_t missing_hooks)
{
    struct recording *recording = probe_current->recording;
    if (missing_hooks & 1 << GO_HOOK_ALLOCATE)
        software_counters_mark_events(HOOK_ALLOCATIONS,
                                      "Go's allocator could not be patched in this program",
                                      "use `hwprof record --heap`");
    software_counters_mark_events(HOOK_FREES,
                                  "Go's garbage collector frees memory, and no call does",
                                  "use `hwprof record --heap` to see what stays in use");
    software_counters_mark_events(
        COUNTERS_OF_IO, "Go makes its system calls without libc, so only those of C code count",
        "measure syscall.read and syscall.write, or use the event go-syscall-ns");
    if (missing_hooks & HOOKS_OF_WAITS)
        event_marks_incomplete(
            recording, recording->events.waits,
            "a function in which goroutines wait could not be patched in this program",
            "use go-states");
    if (missing_hooks & HOOKS_OF_TASKS)
        event_marks_incomplete(
            recording, recording->events.goroutine_states,
            "Go's system calls or GC assists could not be patched in this program",
            "use cpu-time-ns");
}

const char *go_start(const struct go_layout *layout)
{
    const struct event_set *events = &probe_current->recording->events;
    if (layout->missing_hooks & (GO_HOOKS_REQUIRED | HOOKS_OF_SCHEDULER))
        return "a function of Go's scheduler that hwprof must follow could not be patched";
    if (go_state.call_bytes)
        return NULL;
    if (!goroutines_start())
        return "there is no memory for the table of goroutines";
    go_state = (struct go_state){
        .call_bytes = (uint32_t)(sizeof(struct go_call) + events->count * sizeof(uint64_t)),
        .event_count = events->count,
        .lasting = events->scheduler | events->goroutine_states,
        .follows_scheduler = go_hooks_wanted() & HOOKS_OF_SCHEDULER,
        .tells_runnable = events->goroutine_states || events->waits,
        .has_fast_path = !events->perf && !events->faults,
        .has_assembly_path = !events->per_call,
        .layout = *layout};
    FOR_EACH_BIT (e, events->goroutine_states)
        go_state.state_events[events->list.specs[e].detail] = e;
    mark_unseen_events(layout->missing_hooks);
    if (fork_guard_phase() == PHASE_MEASURING)
        go_calibrate();
    return NULL;
}
