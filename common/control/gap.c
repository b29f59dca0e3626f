#include "common/control/window.h"

#include "common/control/sequence.h"
#include "common/control/ticks.h"

/* How many commands lead from one control word to another; negative when that one is older. */
static int32_t commands_between(uint64_t from, uint64_t to)
{
    uint32_t serials = ~0U << HWP_CONTROL_SERIAL_SHIFT;
    return (int32_t)(((uint32_t)to & serials) - ((uint32_t)from & serials)) >>
           HWP_CONTROL_SERIAL_SHIFT;
}

/* Which events the time off the CPU is divided among. */
struct wait_events {
    uint32_t mask, cpu, run_queue;
};

static struct wait_events find_waits(const struct hwp_header *header)
{
    struct wait_events waits = {0};
    for (uint32_t e = window_event_count(header); e-- > 1;) {
        const struct hwp_event *event = &header->events[e];
        waits.cpu = event->source == HWP_SOURCE_CPU ? e : waits.cpu;
        if (event->source != HWP_SOURCE_WAIT)
            continue;
        waits.mask |= 1U << e;
        waits.run_queue = event->detail == HWP_WAIT_RUN_QUEUE ? e : waits.run_queue;
    }
    return waits.cpu && waits.run_queue ? waits : (struct wait_events){0};
}

void window_add_waits(const struct hwp_header *header, const uint64_t *from, const uint64_t *to,
                      uint64_t *gap)
{
    struct wait_events waits = find_waits(header);
    if (!waits.mask)
        return;
    uint32_t kind = waits.run_queue;
    for (uint32_t e = 0; e < HWP_MAX_EVENTS; e++)
        if (waits.mask >> e & 1 && e != waits.run_queue && to[e])
            kind = e;
    uint64_t off_cpu = distance(from[waits.cpu], to[waits.cpu]);
    uint64_t queued =
        from[waits.run_queue] ? distance(from[waits.run_queue], to[waits.run_queue]) : 0;
    uint64_t blocked = distance(queued, off_cpu);
    gap[kind] += blocked;
    gap[waits.run_queue] += off_cpu - blocked;
}

/* The run queue gives way first: the excess is mostly a preemption during the reading itself. */
void window_fit_waits(const struct hwp_header *header, uint64_t *gap)
{
    struct wait_events waits = find_waits(header);
    if (!waits.mask)
        return;
    uint64_t left = gap[waits.cpu];
    for (uint32_t e = 0; e < HWP_MAX_EVENTS; e++)
        if (waits.mask >> e & 1 && e != waits.run_queue) {
            gap[e] = gap[e] < left ? gap[e] : left;
            left -= gap[e];
        }
    gap[waits.run_queue] = left;
}

/* A thread may store a reading after a command has looked at it: it runs on until the word changes,
 * or was preempted inside the probe. What the mark observed still holds then, and so does its
 * credit since a reset. A single stop's credit can be worked out again. Any other is unknown. */
static void rebase(struct hwp_checkpoint *checkpoint, const struct hwp_header *header,
                   const struct hwp_thread *thread)
{
    uint32_t count = window_event_count(header);
    uint64_t control = thread->control;
    bool is_reset = window_generation(control) != window_generation(checkpoint->control);
    bool is_single = commands_between(control, checkpoint->control) == 1;
    if (!is_reset && !is_single && checkpoint->own_ticks != thread->raw[0])
        checkpoint->missing = UINT32_MAX;
    if (!is_reset && is_single && checkpoint->control & HWP_CONTROL_PAUSED) {
        for (uint32_t e = 0; e < count; e++)
            checkpoint->credit[e] = header->events[e].source == HWP_SOURCE_WAIT
                                        ? 0
                                        : distance(thread->raw[e], checkpoint->since[e]);
        window_add_waits(header, thread->raw, checkpoint->since, checkpoint->credit);
    } else if (!is_reset && is_single) { /* a start, or one that window_mark renewed too late */
        for (uint32_t e = 0; e < count; e++)
            checkpoint->credit[e] = 0;
    }
    for (uint32_t e = 0; e < count; e++)
        checkpoint->since[e] += distance(checkpoint->since[e], thread->raw[e]);
}

/* Copies the mark that leads from the thread's last reading to `control` or a later word. */
static bool checkpoint_applies(const struct hwp_thread *thread, uint64_t control,
                               struct hwp_checkpoint *checkpoint)
{
    return thread->control != control &&
           sequence_copy(checkpoint, &thread->checkpoint, sizeof *checkpoint,
                         &thread->checkpoint.sequence) &&
           checkpoint->control && commands_between(control, checkpoint->control) >= 0;
}

uint32_t window_gap(const struct hwp_header *header, const struct hwp_thread *thread,
                    uint64_t control, const struct hwp_reading *now, uint64_t *gap)
{
    /* Without a mark, the thread's last reading was taken as the command ran. */
    struct hwp_checkpoint checkpoint;
    uint32_t count = window_event_count(header);
    bool has_checkpoint = checkpoint_applies(thread, control, &checkpoint);
    if (has_checkpoint)
        rebase(&checkpoint, header, thread);
    const uint64_t *since = has_checkpoint ? checkpoint.since : thread->raw;
    bool paused = (has_checkpoint ? checkpoint.control : control) & HWP_CONTROL_PAUSED;
    uint32_t missing = has_checkpoint ? (uint32_t)checkpoint.missing : 0;
    if (!paused)
        missing |= ~(uint32_t)now->valid;

    uint32_t waits = 0;
    for (uint32_t e = 0; e < count; e++) {
        bool is_wait = header->events[e].source == HWP_SOURCE_WAIT;
        waits |= (uint32_t)is_wait << e;
        uint64_t counted = paused || is_wait ? 0 : distance(since[e], now->raw[e]);
        gap[e] = missing >> e & 1 ? 0 : counted + (has_checkpoint ? checkpoint.credit[e] : 0);
        if (header->events[e].source == HWP_SOURCE_CPU && gap[e] > gap[0])
            gap[e] = gap[0];
    }
    if (waits && !(missing & waits)) {
        if (!paused)
            window_add_waits(header, since, now->raw, gap);
        window_fit_waits(header, gap);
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
