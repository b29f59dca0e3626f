/* stop: all threads of a process, stopped together. */
#pragma once
#include "preload/injector/tracee.h"

struct stop {
    const struct process *process;
    struct tracee *threads; /* those that are gone stay in their places */
    size_t count;
    uint64_t nudge_ns; /* the last moment that moved no thread, or 0 */
};

/* Stops each thread that is not stopped yet, also those that are new. Gives -EAGAIN if one has not
 * stopped by the deadline. */
int stop_all(struct stop *stop, uint64_t deadline_ns, struct error *err);

/* Lets a stopped thread run until the next stop_all, which first gives it a moment on a CPU. */
void stop_nudge(struct tracee *thread);

/* Whether the last stop_all has found it where it was, because others took the CPUs. */
static inline bool stop_has_passed_over(const struct stop *stop, const struct tracee *thread)
{
    return !thread->has_moved && !stop->nudge_ns;
}

/* Lets the process run for a while. A thread has to stop before it can be released. One that takes
 * longer than `length_ns` for that may not stop again soon, so it is kept for the next stop_all,
 * and its stop ends the rest. Returns 0, or the id of one that did not stop by the deadline. */
pid_t stop_rest(struct stop *stop, uint64_t length_ns, uint64_t deadline_ns);

/* Releases all, and frees the list. */
void stop_end(struct stop *stop);
