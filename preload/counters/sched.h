/* sched: a thread's context switches, CPU time and page faults. Safe in the probe.
 *
 * The switch count and the time off the CPU change only when the thread is switched out, so the
 * kernel is asked for them only when that may have happened. The sign of it is the switch word: the
 * seqlock word in a dummy perf event's page, which changes each time the thread is switched in.
 * Where perf events are refused, the sign is a gap between two readings that is long enough to hold
 * a switch out and back.
 *
 * prctl(PR_TASK_PERF_EVENTS_DISABLE) freezes the switch word, and the thread then relies on gaps. A
 * hook sees that call if it goes through libc. To catch an inline system call, the word is checked
 * against the kernel's count after each long gap, once a millisecond, and at the thread's end. */
#pragma once
#include "preload/counters/run_queue.h"
#include "preload/recording/recording.h"

#include <stdbool.h>

struct sched_setup {
    uint64_t switch_min, cpu_age_max, jitter, long_gap; /* in ticks */
    bool has_word;
};

struct sched {
    /* No switch has happened while *word is `seen` and no gap has been longer than max_gap. */
    const volatile uint32_t *word;
    uint32_t seen;
    uint32_t usage_switches; /* serves as the switch word when each reading calls getrusage */
    uint64_t max_gap;
    uint64_t certain_ticks; /* all switches up to this time have been counted */
    uint64_t deadline; /* when to read CPU time regardless, since a hypervisor may steal time */
    uint64_t switches, blocks, major_faults;
    uint64_t fastest_ask;
    uint64_t unplaced; /* switches that the switch word missed, and that no call is charged */
    void *page;
    const struct sched_setup *setup;
    struct recording *recording;
    const struct event_set *events;
    bool has_asked;             /* `switches` is the kernel's answer as of `seen` */
    struct run_queue run_queue; /* only for the waits events */
};

/* Fills in `setup`, and each event's `method`, by testing what works on the calling thread. */
void sched_start(struct sched_setup *setup, struct event_set *events);

/* Without `may_map` it uses no locked memory. */
void sched_open(struct sched *sched, const struct sched_setup *setup, struct recording *recording,
                bool may_map);
void sched_close(struct sched *sched);

/* Stops relying on the switch word. Only on the slow path, before meter_arm. */
void sched_watch_gaps(struct sched *sched);

static inline bool sched_watches_gaps(const struct sched *sched)
{
    return !sched->page && sched->max_gap != UINT64_MAX;
}

/* Makes the next reading check the switch word against the kernel. For a thread's last reading. */
static inline void sched_check_word(struct sched *sched)
{
    if (sched->page)
        sched->deadline = 0;
}

static inline bool sched_may_have_switched(const struct sched *sched, uint64_t now)
{
    return *sched->word != sched->seen || now - sched->certain_ticks > sched->max_gap;
}

/* Asks the kernel whether there has been a switch since sched_read last did. */
bool sched_has_switched(const struct sched *sched);

/* Brings the switch count and the time off the CPU in `reading` up to `now`, asking the kernel if
 * necessary or if `forced`. Returns true if the time off the CPU changed only by jitter. */
bool sched_read(struct sched *sched, uint64_t now, bool forced, struct hwp_reading *reading);

void sched_read_faults(struct sched *sched, struct hwp_reading *reading);
