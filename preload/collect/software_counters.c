#include "preload/collect/software_counters.h"

#include "preload/collect/live_heap.h"
#include "preload/probe/state.h"
#include "preload/recording/notes.h"

uint32_t events_counting(uint32_t software_counters)
{
    uint32_t events = 0;
    FOR_EACH_BIT (e, probe_current->recording->events.software_counters)
        events |= (software_counters >> probe_current->recording->events.list.specs[e].detail & 1)
                  << e;
    return events;
}

bool software_counters_are_wanted(uint32_t software_counters)
{
    if (!(software_counters & HOOK_HEAP))
        return events_counting(software_counters);
    return probe_current->recording->settings.heap || events_counting(HOOK_HEAP);
}

void software_counters_mark_incomplete(uint32_t software_counters, const char *reason,
                                       const char *remedy)
{
    if (software_counters & HOOK_HEAP)
        live_heap_mark_incomplete(software_counters & HOOK_ALLOCATIONS, reason);
    software_counters_mark_events(software_counters, reason, remedy);
}

void software_counters_mark_events(uint32_t software_counters, const char *reason,
                                   const char *remedy)
{
    FOR_EACH_BIT (e, events_counting(software_counters)) {
        struct source *source = &probe_current->recording->events.of[e];
        if (source->flags & HWP_EVENT_INCOMPLETE)
            continue;
        source->reason = reason;
        source->remedy = remedy;
        source->flags |= HWP_EVENT_INCOMPLETE;
        if (probe_current->recording->header && fork_guard_phase() >= PHASE_IDLE) {
            notes_explain_partial(probe_current->recording, 1U << e, reason, remedy);
            __atomic_fetch_or(&probe_current->recording->header->events[e].flags,
                              HWP_EVENT_INCOMPLETE, __ATOMIC_RELEASE);
        }
    }
}
