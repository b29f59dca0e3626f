/* perf_rings: perf events that sample threads, and the rings that they write to.
 *
 * An event that children inherit can only have a ring if it is bound to one CPU. So a thread gets
 * an event for each CPU, and all the events of a CPU share one ring. */
#pragma once
#include "common/config/events.h"
#include "common/util/error.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct perf_rings {
    struct perf_event_attr attr;
    struct perf_ring *rings;
    size_t ring_count, ring_bytes;
    int *events;
    size_t event_count;
    void *whole; /* for a record that wraps around */
};

/* Finds what may be sampled, and maps rings as large as the limit on locked memory allows. `event`
 * is NULL for CPU time. Returns a negative errno. Call perf_rings_close whatever the result is. */
int perf_rings_open(struct perf_rings *rings, const struct event_spec *event, uint32_t hz);

/* Samples the thread and all that it starts, from now or from its next exec. */
int perf_rings_add_thread(struct perf_rings *rings, pid_t tid, bool from_exec);

/* Passes on the records that were written until now, in the order of their times. */
void perf_rings_drain(struct perf_rings *rings,
                      void (*take)(void *context, const struct perf_event_header *record,
                                   uint64_t time_ns),
                      void *context);

/* How long the rings can go undrained, with a wide margin. */
uint64_t perf_rings_patience_ns(const struct perf_rings *rings, uint32_t hz);

void perf_rings_close(struct perf_rings *rings);
