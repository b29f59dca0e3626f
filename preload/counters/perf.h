/* perf: all of a thread's perf events, read as one. Safe in the probe. */
#pragma once
#include "preload/counters/perf_group.h"

/* The groups that each thread opens. perf_layout.h fills them in. */
struct perf_plan {
    uint32_t count;
    bool is_hybrid; /* the CPU has two kinds of core */
    struct perf_layout layouts[2 * HWP_MAX_EVENTS];
};

extern struct perf_plan perf_plan;

struct perf {
    struct perf_group *groups; /* perf_plan.count of them, in memory that the caller keeps */
    bool may_map;
    bool user_reads; /* of its first group */
};

void perf_open(struct perf *perf, bool may_map);
void perf_close(struct perf *perf);

/* In the child of a fork. `pages_too` puts blank pages where the parent has the events'. */
void perf_disown(struct perf *perf, bool pages_too);

/* On the events' own thread. Returns the mask of those that have missed something since the last
 * reading, or will before the next. */
uint32_t perf_read(struct perf *perf, struct hwp_reading *reading);

/* On another thread. An event that has missed something since its own thread read it is invalid. */
void perf_observe(const struct perf *perf, struct hwp_reading *reading);
