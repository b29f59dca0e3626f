#include "preload/injector/stop.h"

#include "common/util/push.h"
#include "common/util/util.h"

#include <sys/param.h>

enum { NUDGE_NS = 20 * NS_PER_US, LONGEST_NUDGE_NS = 640 * NS_PER_US };

/* The kernel lists threads in the same order each time, so the search goes on where it was. */
static bool is_listed(const struct stop *stop, pid_t tid, size_t *place)
{
    for (size_t tried = 0; tried < stop->count; tried++, ++*place) {
        const struct tracee *thread = &stop->threads[*place % stop->count];
        if (thread->tid == tid && thread->state != TRACEE_GONE)
            return true;
    }
    return false;
}

/* Returns how many threads it has added, or an error. */
static int seize_new(struct stop *stop, struct error *err)
{
    size_t count, place = 0;
    AUTO_FREE pid_t *tids = proc_list(stop->process->pid, &count);
    if (!count)
        return error_set(err, -ESRCH, "it has ended");
    const struct stop before = *stop;
    for (size_t i = 0; i < count; i++) {
        if (is_listed(&(struct stop){.threads = stop->threads, before.count}, tids[i], &place))
            continue;
        if (TRY_PUSH(stop->threads, stop->count, (struct tracee){0}) < 0)
            return error_set(err, -ENOMEM, "out of memory");
        int error = tracee_seize(&stop->threads[stop->count - 1], stop->process, tids[i], err);
        stop->count -= error != 0;
        if (error && error != -ESRCH)
            return error;
    }
    return (int)(stop->count - before.count);
}

static bool stop_running(struct stop *stop, uint64_t deadline_ns)
{
    for (size_t i = 0; i < stop->count; i++)
        if (stop->threads[i].state == TRACEE_RUNNING)
            tracee_interrupt(&stop->threads[i]);
    bool are_stopped = true;
    for (size_t i = 0; i < stop->count; i++) {
        struct tracee *thread = &stop->threads[i];
        if (thread->state != TRACEE_RUNNING)
            continue;
        cpu_registers before = thread->registers;
        are_stopped &= tracee_await_stop(thread, deadline_ns);
        thread->has_moved = memcmp(&before, &thread->registers, sizeof before) != 0;
        if (thread->has_moved)
            stop->nudge_ns = 0;
    }
    return are_stopped;
}

static bool has_any_had_a_turn(const struct stop *stop)
{
    for (const struct tracee *thread = stop->threads; thread < END_OF(stop->threads, stop->count);
         thread++)
        if (thread->state == TRACEE_RUNNING &&
            (!thread->turns || proc_schedstat(thread->tid).turns != thread->turns))
            return true;
    return false;
}

/* A thread that is interrupted while it waits for a CPU stops where it was. It needs a CPU for that
 * too, so nothing is lost by waiting for one first. The kernel's own work may then still use up the
 * moment, so that doubles until a thread has moved. */
static void let_nudged_run(struct stop *stop, uint64_t deadline_ns)
{
    stop->nudge_ns = MIN(2 * stop->nudge_ns ?: NUDGE_NS, LONGEST_NUDGE_NS);
    do
        nap_ns(stop->nudge_ns);
    while (!has_any_had_a_turn(stop) && now_ns() < deadline_ns);
}

static bool has_thread_in(const struct stop *stop, enum tracee_state state)
{
    for (size_t i = 0; i < stop->count; i++)
        if (stop->threads[i].state == state)
            return true;
    return false;
}

/* The list is complete only if it is read while all that it names are stopped. */
int stop_all(struct stop *stop, uint64_t deadline_ns, struct error *err)
{
    if (has_thread_in(stop, TRACEE_RUNNING))
        let_nudged_run(stop, deadline_ns);
    int added;
    do {
        if (stop->count && !stop_running(stop, deadline_ns))
            return error_set(err, -EAGAIN, "its threads do not all stop at once");
    } while ((added = seize_new(stop, err)) > 0);
    if (!added && process_has_executed(stop->process))
        return error_set(err, -ESTALE, "it has executed another program");
    return added
               ?: has_thread_in(stop, TRACEE_STOPPED) ? 0
                                                      : error_set(err, -ESRCH, "it has ended");
}

void stop_nudge(struct tracee *thread)
{
    thread->turns = proc_schedstat(thread->tid).turns;
    tracee_resume(thread, PTRACE_CONT, 0);
}

/* The first thread comes last, since its end is reported only after that of the others. */
static void release_stopped(struct stop *stop)
{
    for (size_t i = stop->count; i--;)
        tracee_release(&stop->threads[i]);
}

/* Releases those that are stopped, and waits until the deadline for the others, which it leaves
 * stopped. Returns 0, or the id of a thread that did not stop. */
static pid_t give_way(struct stop *stop, uint64_t deadline_ns)
{
    release_stopped(stop);
    size_t kept = 0;
    pid_t late = 0;
    for (size_t i = stop->count; i--;) {
        tracee_interrupt(&stop->threads[i]);
        if (!tracee_await_stop(&stop->threads[i], deadline_ns))
            late = stop->threads[i].tid;
    }
    for (size_t i = 0; i < stop->count; i++)
        if (stop->threads[i].state != TRACEE_GONE)
            stop->threads[kept++] = stop->threads[i];
    stop->count = kept;
    return late;
}

pid_t stop_rest(struct stop *stop, uint64_t length_ns, uint64_t deadline_ns)
{
    give_way(stop, now_ns() + length_ns);
    pid_t late = give_way(stop, deadline_ns);
    if (!stop->count)
        nap_ns(length_ns);
    return late;
}

void stop_end(struct stop *stop)
{
    give_way(stop, now_ns() + NS_PER_SECOND);
    release_stopped(stop);
    free(stop->threads);
    *stop = (struct stop){.process = stop->process};
}
