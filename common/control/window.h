/* window: how much of the gap since a thread's last reading counts, given the start, stop and reset
 * commands that fell into it. The probe, the commands and the reader all use this module.
 *
 * A command cannot make an idle thread do anything. So it reads the thread's counters from outside
 * and leaves a hwp_checkpoint, before it changes the control word. The thread applies the
 * checkpoint at its next call; until then readers do. window_gap and window_latest are safe in the
 * probe. */
#pragma once
#include "hwprof/format_waits.h"

#include <stdbool.h>
#include <stddef.h>

enum window_command { WINDOW_START, WINDOW_STOP, WINDOW_RESET };

static inline uint32_t window_generation(uint64_t control)
{
    return (uint32_t)(control >> HWP_CONTROL_GENERATION_SHIFT);
}

static inline uint32_t window_event_count(const struct hwp_header *header)
{
    uint32_t count = __atomic_load_n(&header->event_count, __ATOMIC_RELAXED);
    return count < HWP_MAX_EVENTS ? count : HWP_MAX_EVENTS;
}

/* The mask of the perf events that are being counted. */
static inline uint32_t window_perf_events(const struct hwp_header *header)
{
    uint32_t mask = 0;
    for (uint32_t e = 0; e < window_event_count(header); e++)
        if (header->events[e].source == HWP_SOURCE_PERF &&
            !(header->events[e].flags & HWP_EVENT_UNAVAILABLE))
            mask |= 1U << e;
    return mask;
}

/* Fills `gap`, by event, with what counts between the thread's last reading and `now`, under the
 * control word `control`. HWP_SOURCE_CPU comes out as ticks off the CPU, at most gap[0],
 * and the waits add up to that.
 * Returns the mask of events for which that is not known; their gap is 0.
 *
 * So an open call has cost value[e] - start[e] + gap[e] so far (a signed sum, and at least 0), or
 * gap[e] alone when the thread's generation is behind. */
uint32_t window_gap(const struct hwp_header *header, const struct hwp_thread *thread,
                    uint64_t control, const struct hwp_reading *now, uint64_t *gap);

/* Adds the time off the CPU between two raw readings to the waits in `gap`. What is not time on the
 * run queue goes to the kind that `to` names, and to the run queue if it names none. */
void window_add_waits(const struct hwp_header *header, const uint64_t *from, const uint64_t *to,
                      uint64_t *gap);

/* Cuts the waits in `gap` down to its time off the CPU. */
void window_fit_waits(const struct hwp_header *header, uint64_t *gap);

/* The clock of a recording that is being written on this machine. */
uint64_t window_now(const struct hwp_header *header);

/* The latest reading of a thread that the file holds: its own, or `seen`. raw[0] says when. */
void window_latest(const struct hwp_header *header, const struct hwp_thread *thread,
                   struct hwp_reading *reading);

/* Reads a thread of a live process from outside, through /proc. Perf events come out invalid.
 * Returns false when the thread is gone. `pid` is the process as the caller sees it. */
bool window_observe(const struct hwp_header *header, const struct hwp_thread *thread, int pid,
                    struct hwp_reading *reading);

/* Likewise, for the thread whose folder in /proc is `task`. */
bool window_observe_task(const struct hwp_header *header, const struct hwp_thread *thread,
                         const char *task, struct hwp_reading *reading);

/* Carries out a command on a live recording, of which `size` bytes are mapped writable at `header`.
 * The mapping should reach past the file's end, since the file may grow meanwhile. It waits for any
 * other command. Returns false when it changes nothing. */
bool window_command(struct hwp_header *header, uint64_t size, int pid, enum window_command command);

/* A live recording that is not mapped in one piece. */
struct window_file {
    struct hwp_header *header;
    uint64_t size; /* no list is followed for more bytes than this */
    /* The `size` bytes at `ref`, or NULL if the recording has none there. */
    void *(*find)(const struct window_file *file, hwp_ref ref, size_t size);
    const void *context;
    bool is_only_thread; /* the caller is the process's only measured thread, and reads itself */
};

/* As window_command. It is memory-safe, and ends, whatever the file holds. */
bool window_command_on(const struct window_file *file, int pid, enum window_command command);

/* As window_command, it tells the threads that a reader begins a window, so that they keep that
 * window's slowest calls; see preload/recording/slow_calls.h. The *mark* counts as a command in the
 * control word, which sends each thread to the slow path. It changes no figure. */
void window_mark(struct hwp_header *header, uint64_t size);

/* Whether a mark may lie between two control words of one generation. A stop and a start together
 * look like one, which does no harm. */
static inline bool window_has_mark(uint64_t from, uint64_t to)
{
    uint32_t commands =
        ((uint32_t)to >> HWP_CONTROL_SERIAL_SHIFT) - ((uint32_t)from >> HWP_CONTROL_SERIAL_SHIFT);
    return commands > ((from ^ to) & HWP_CONTROL_PAUSED ? 1U : 0U);
}
