#include "common/window/window.h"

#include "common/window/sequence.h"

/* Copies the mark that leads from the thread's last reading to `control` or a later word. */
static bool mark_applies(const struct hwp_thread *thread, uint64_t control, struct hwp_mark *mark)
{
    if (thread->control == control ||
        !sequence_copy(mark, &thread->mark, sizeof *mark, &thread->mark.sequence))
        return false;
    int32_t commands_ahead = (int32_t)((uint32_t)mark->control - (uint32_t)control);
    return mark->own_ticks == thread->raw[0] && commands_ahead >= 0;
}

static uint64_t distance(uint64_t from, uint64_t to)
{
    return (int64_t)(to - from) > 0 ? to - from : 0;
}

uint32_t window_gap(const struct hwp_header *header, const struct hwp_thread *thread,
                    uint64_t control, const struct hwp_reading *now, uint64_t *gap)
{
    /* Without a mark, the thread's last reading was taken as the command ran. */
    struct hwp_mark mark;
    bool marked = mark_applies(thread, control, &mark);
    const uint64_t *since = marked ? mark.since : thread->raw;
    bool paused = (marked ? mark.control : control) & HWP_CONTROL_PAUSED;
    uint32_t missing = marked ? (uint32_t)mark.missing : 0;
    if (!paused)
        missing |= ~(uint32_t)now->valid;

    uint32_t count = window_event_count(header);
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
