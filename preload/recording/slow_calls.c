#include "preload/recording/slow_calls.h"

#include "hwprof/format_waits.h"
#include "preload/os/list.h"
#include "preload/os/memory.h"

#include <string.h>
#include <sys/param.h>

enum period { PERIOD_NONE, PERIOD_PRESENT, PERIOD_PREVIOUS, PERIOD_EARLIER };

struct kept_call {
    struct kept_call *next;
    struct hwp_kept_call *stored;
    struct hwp_call_details *details;
    struct hwp_wait *waits; /* NULL until a call has had any */
    uint64_t time;
    uint32_t capacity; /* of `details` */
    enum period period;
};

static struct hwp_slow_call *figures_of(const struct kept_call *kept)
{
    return (struct hwp_slow_call *)(kept->stored + 1);
}

/* The fastest call of a period, or NULL. */
static struct kept_call *find_fastest(const struct slow_calls *calls, enum period period,
                                      unsigned *count)
{
    struct kept_call *fastest = NULL;
    *count = 0;
    for (struct kept_call *kept = calls->first; kept; kept = kept->next)
        if (kept->period == period) {
            ++*count;
            fastest = fastest && fastest->time <= kept->time ? fastest : kept;
        }
    return fastest;
}

static void drop(struct kept_call *kept)
{
    kept->period = PERIOD_NONE;
    __atomic_store_n(&figures_of(kept)->end_ticks, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

// NOLINTNEXTLINE(readability-non-const-parameter): LIST_PUSH stores through it
static struct kept_call *create(hwp_ref *list, struct slow_calls *calls,
                                struct recording *recording)
{
    struct hwp_kept_call *stored =
        recording_alloc(recording, sizeof *stored + sizeof(struct hwp_slow_call) +
                                       recording->events.count * sizeof(uint64_t));
    struct kept_call *kept = stored ? memory_keep(sizeof *kept) : NULL;
    if (!kept)
        return NULL;
    *kept = (struct kept_call){calls->first, .stored = stored};
    calls->first = kept;
    LIST_PUSH(list, stored, recording_ref(recording, stored));
    return kept;
}

/* Room at least doubles, so what is left behind is less than what is in use. Returns whether the
 * call has all of its details. */
static bool store_details(struct kept_call *kept, struct recording *recording,
                          const struct call *call)
{
    if (call->details_bytes > kept->capacity) {
        size_t capacity = MIN(round_up(MAX(call->details_bytes, 2 * (size_t)kept->capacity), 64),
                              (size_t)HWP_DETAILS_BYTES_MAX);
        struct hwp_call_details *larger = recording_alloc(recording, capacity);
        if (larger) {
            larger->capacity = kept->capacity = (uint32_t)capacity;
            kept->details = larger;
        }
    }
    bool fits = call->details_bytes <= kept->capacity;
    if (fits && call->details_bytes)
        memcpy(&kept->details->flags, &call->details->flags,
               call->details_bytes - offsetof(struct hwp_call_details, flags));
    recording_publish(recording, &kept->stored->details,
                      fits && call->details_bytes ? kept->details : NULL);
    return fits;
}

static void store_waits(struct kept_call *kept, struct recording *recording,
                        const struct call *call)
{
    if (!kept->waits && call->wait_count) {
        kept->waits = recording_alloc(recording, HWP_SLOW_WAITS * sizeof *kept->waits);
        recording_publish(recording, &kept->stored->waits, kept->waits);
    }
    for (uint32_t i = 0; kept->waits && i < HWP_SLOW_WAITS; i++)
        if (i < call->wait_count)
            kept->waits[i] = call->waits[i];
        else
            kept->waits[i].ticks = 0;
}

static void store(struct kept_call *kept, struct recording *recording, const struct call *call)
{
    drop(kept);
    store_waits(kept, recording, call);
    bool has_details = store_details(kept, recording, call) && call->details;
    kept->stored->goroutine = call->goroutine;
    struct hwp_slow_call *figures = figures_of(kept);
    *figures = (struct hwp_slow_call){.elapsed_ticks = call->elapsed_ticks,
                                      .node = call->node_ref,
                                      .stack = call->stack,
                                      .flags = call->flags | (has_details ? HWP_CALL_DETAILED : 0),
                                      .missing = call->missing};
    memcpy(figures->value, call->value, recording->events.count * sizeof *call->value);
    __atomic_store_n(&figures->end_ticks, call->end_ticks, __ATOMIC_RELEASE);
    kept->time = call->value[0];
    kept->period = PERIOD_PRESENT;
}

void slow_calls_add(struct slow_calls *calls, struct recording *recording, hwp_ref *list,
                    const struct call *call)
{
    unsigned count, unused;
    struct kept_call *fastest = find_fastest(calls, PERIOD_PRESENT, &count), *room = NULL;
    if (count < HWP_KEPT_CALLS)
        room = find_fastest(calls, PERIOD_NONE, &unused) ?: create(list, calls, recording);
    if (room || (fastest && fastest->time < call->value[0]))
        store(room ?: fastest, recording, call);
    fastest = find_fastest(calls, PERIOD_PRESENT, &count);
    if (room && count < HWP_KEPT_CALLS)
        calls->threshold = 0;
    else
        calls->threshold = fastest ? MAX(fastest->time, 1) : UINT64_MAX;
}

void slow_calls_mark(struct slow_calls *calls)
{
    for (struct kept_call *kept = calls->first; kept; kept = kept->next)
        if (kept->period == PERIOD_PRESENT || kept->period == PERIOD_PREVIOUS)
            kept->period++;
    unsigned count;
    for (struct kept_call *fastest;
         (fastest = find_fastest(calls, PERIOD_EARLIER, &count)) && count > HWP_KEPT_CALLS;)
        drop(fastest);
    calls->threshold = 0;
}

void slow_calls_clear(struct slow_calls *calls)
{
    for (struct kept_call *kept = calls->first; kept; kept = kept->next)
        drop(kept);
    calls->threshold = 0;
}
