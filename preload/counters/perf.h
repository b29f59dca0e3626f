/* perf: all of a thread's perf events, read together. Safe in the probe.
 *
 * Events are opened in groups. On a hybrid CPU a group counts on only one kind of core, so the same
 * events are opened once for each kind. Those groups form a set, whose counts are added.
 *
 * The kernel keeps two times for a group: time enabled, and time running on the PMU. If the
 * difference grows between two readings, the group was multiplexed and the open calls are partial.
 *
 * prctl(PR_TASK_PERF_EVENTS_DISABLE) stops every event that the thread has opened, including ours,
 * and both of their times. After a call through libc, a hook enables ours again. An inline system
 * call is detected later: by an enabled time that does not advance or, if the program has already
 * enabled its events again, by the tripwire. The tripwire is a disabled dummy event, which only
 * such a prctl enables. */
#pragma once
#include "preload/counters/perf_group.h"
#include "preload/recording/recording.h"

enum { PMUS_KINDS_MAX = 6 };

struct perf;

/* The groups that each thread opens. host/glibc/events finds them by test opens. */
struct perf_plan {
    uint32_t count;
    bool is_hybrid; /* the CPU has several kinds of core */
    /* Masks of events that count kernel mode, and of those among them that count nothing else. */
    uint32_t with_kernel, kernel_only;
    uint32_t hardware_by_read; /* mask of hardware events that take a read() */
    uint32_t rate_bits; /* no hardware counter gains more than 2^rate_bits in a tick of the clock */
    uint32_t modes;     /* see perf_modes.h */
    void (*on_reopen)(
        const struct perf *perf); /* after the host has closed a descriptor; or NULL */
    struct perf_layout layouts[PMUS_KINDS_MAX * HWP_MAX_EVENTS];
};

struct perf {
    struct perf_plan *plan;
    struct recording *recording;
    struct perf_group *groups; /* plan->count of them, in memory that the caller keeps */
    struct perf_event_mmap_page *tripwire; /* or NULL */
    const volatile uint32_t *tripwire_lock;
    uint32_t tripwire_seen;
    bool may_map;
    bool user_reads;   /* of its first group */
    bool lacks_kernel; /* it was opened after the program gave up the right to count kernel mode */
    bool awaits_restart; /* a hook has seen the prctl, and is about to call perf_restart */
};

void perf_open(struct perf *perf, bool may_map, bool is_calibration);
void perf_close(struct perf *perf);

/* Enables the events again, after the program's prctl. */
void perf_restart(struct perf *perf);

/* For the child of a fork: closes the parent's descriptors. `pages_too` also maps blank pages over
 * the events' pages. */
void perf_disown(struct perf *perf, bool pages_too);

/* Call it on the events' own thread. Returns the mask of events that missed counts since the last
 * reading, or will before the next. */
uint32_t perf_read(struct perf *perf, struct hwp_reading *reading);

/* Reads the events from another thread. An event that has missed counts since its own thread last
 * read it is marked invalid. */
void perf_observe(const struct perf *perf, struct hwp_reading *reading);
