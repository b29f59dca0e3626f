/* readings: one round over a host's threads. It reads the counters of each thread that has an open
 * call from outside, and stores them in the thread's `seen`. An open call costs what its thread's
 * latest reading says, so this is what the call keeps if the process is killed. */
#pragma once
#include "preload/monitor/host_file.h"
#include "preload/monitor/perf_groups.h"
#include "preload/monitor/tasks.h"

enum { READINGS_OPEN_NODES = 64 };

struct readings {
    struct tasks tasks;
    struct perf_groups perf;
    uint64_t round_ticks;  /* when the last round began */
    uint64_t census_ticks; /* when all names were last read */
    struct open_node {
        hwp_ref thread, node;
    } open_nodes[READINGS_OPEN_NODES]; /* by tid: where an open call was last found */
};

/* `has_ended` makes it the last round, of a process that is dead or dying. It is memory-safe, and
 * takes a time in proportion to the file's size, whatever the file holds. */
void readings_take(struct readings *readings, struct untrusted file, bool has_ended);
