/* task_times: the scheduler's figures for a thread, from its schedstat line in /proc. */
#pragma once
#include <stdint.h>
#include <stdlib.h>

/* They are exact while the thread is blocked. Otherwise they lack the present stay in the run
 * queue, or up to a timer tick of the present turn on the CPU. */
struct task_times {
    uint64_t cpu_ns, queue_ns;
    uint64_t turns; /* how often it has been put on a CPU */
};

/* An empty line gives zeros. */
static inline struct task_times task_times_parse(const char *line)
{
    struct task_times times;
    char *rest;
    times.cpu_ns = strtoull(line, &rest, 10);
    times.queue_ns = strtoull(rest, &rest, 10);
    times.turns = strtoull(rest, NULL, 10);
    return times;
}
