#include "common/window/window.h"

#include "common/window/sequence.h"
#include "common/window/ticks.h"

/* How many commands lead from one control word to another; negative when that one is older. */
static int32_t commands_between(uint64_t from, uint64_t to)
{
    uint32_t serials = ~0U << HWP_CONTROL_SERIAL_SHIFT;
    return (int32_t)(((uint32_t)to & serials) - ((uint32_t)from & serials)) >>
           HWP_CONTROL_SERIAL_SHIFT;
}

/* A thread may store a reading after a command has looked at it: it runs on until the word changes,
 * or was preempted inside the probe. What the mark observed still holds then, and so does its
 * credit since a reset. A single stop's credit can be worked out again. Any other is unknown. */
static void rebase(struct hwp_mark *mark, const struct hwp_thread *thread, uint32_t count)
{
    uint64_t control = thread->control;
    bool is_reset = window_generation(control) != window_generation(mark->control);
    bool is_single = commands_between(control, mark->control) == 1;
    if (!is_reset && !is_single && mark->own_ticks != thread->raw[0])
        mark->missing = UINT32_MAX;
    for (uint32_t e = 0; e < count; e++) {
        if (!is_reset && is_single && mark->control & HWP_CONTROL_PAUSED)
            mark->credit[e] = distance(thread->raw[e], mark->since[e]);
        mark->since[e] += distance(mark->since[e], thread->raw[e]);
    }
}

/* Copies the mark that leads from the thread's last reading to `control` or a later word. */
static bool mark_applies(const struct hwp_thread *thread, uint64_t control, struct hwp_mark *mark)
{
    return thread->control != control &&
           sequence_copy(mark, &thread->mark, sizeof *mark, &thread->mark.sequence) &&
           mark->control && commands_between(control, mark->control) >= 0;
}

uint32_t window_gap(const struct hwp_header *header, const struct hwp_thread *thread,
                    uint64_t control, const struct hwp_reading *now, uint64_t *gap)
{
    /* Without a mark, the thread's last reading was taken as the command ran. */
    struct hwp_mark mark;
    uint32_t count = window_event_count(header);
    bool marked = mark_applies(thread, control, &mark);
    if (marked)
        rebase(&mark, thread, count);
    const uint64_t *since = marked ? mark.since : thread->raw;
    bool paused = (marked ? mark.control : control) & HWP_CONTROL_PAUSED;
    uint32_t missing = marked ? (uint32_t)mark.missing : 0;
    if (!paused)
        missing |= ~(uint32_t)now->valid;

    for (uint32_t e = 0; e < count; e++) {
        uint64_t counted = paused ? 0 : distance(since[e], now->raw[e]);
        gap[e] = missing >> e & 1 ? 0 : counted + (marked ? mark.credit[e] : 0);
        if (header->events[e].source == HWP_SOURCE_CPU && gap[e] > gap[0])
            gap[e] = gap[0];
    }
    return missing & ((1U << count) - 1);
}

void window_latest(const struct hwp_header *header, const struct hwp_thread *thread,
                   struct hwp_reading *reading)
{
    if (sequence_copy(reading, &thread->seen, sizeof *reading, &thread->seen_sequence) &&
        reading->valid && distance(thread->raw[0], reading->raw[0]))
        return;
    uint32_t count = window_event_count(header);
    *reading = (struct hwp_reading){.valid = (1U << count) - 1};
    for (uint32_t e = 0; e < count; e++)
        reading->raw[e] = thread->raw[e];
}
