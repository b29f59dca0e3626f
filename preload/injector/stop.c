#include "preload/injector/stop.h"

#include "common/util/push.h"

#include <sys/param.h>

enum {
    NUDGE_NS = 20 * NS_PER_US,
    LONGEST_NUDGE_NS = 100 * NS_PER_MS,
    KERNEL_WORK_NS = 250 * NS_PER_US
};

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

/* A thread whose registers are as they were has waited for a CPU, or the kernel's own work has used
 * up its moment. Or it spins, and then its CPU time tells. */
static bool has_run(struct tracee *thread, const cpu_registers *before)
{
    if (memcmp(before, &thread->registers, sizeof *before) != 0)
        return true;
    uint64_t earlier_ns = thread->cpu_ns;
    thread->cpu_ns = proc_cpu_time_ns(thread->tid);
    return thread->cpu_ns > earlier_ns + KERNEL_WORK_NS;
}

static bool await_stop(struct stop *stop, struct tracee *thread, uint64_t deadline_ns)
{
    if (thread->state != TRACEE_RUNNING)
        return true;
    cpu_registers before = thread->registers;
    bool is_stopped = tracee_await_stop(thread, deadline_ns);
    stop->is_nudge_wasted |= thread->state == TRACEE_STOPPED && !has_run(thread, &before);
    return is_stopped;
}

static bool stop_running(struct stop *stop, uint64_t deadline_ns)
{
    for (size_t i = 0; i < stop->count; i++)
        if (stop->threads[i].state == TRACEE_RUNNING)
            tracee_interrupt(&stop->threads[i]);
    bool are_stopped = true;
    for (size_t i = 0; i < stop->count; i++)
        are_stopped &= await_stop(stop, &stop->threads[i], deadline_ns);
    return are_stopped;
}

static void let_nudged_run(struct stop *stop, uint64_t deadline_ns)
{
    uint64_t wanted_ns = stop->is_nudge_wasted ? 2 * stop->nudge_ns : stop->nudge_ns / 2;
    stop->nudge_ns = MIN(MAX(wanted_ns, NUDGE_NS), LONGEST_NUDGE_NS);
    stop->is_nudge_wasted = false;
    uint64_t now = now_ns();
    if (now < deadline_ns)
        nap_ns(MIN(stop->nudge_ns, (deadline_ns - now) / 2)); /* the stop needs time too */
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
