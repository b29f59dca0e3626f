#include "analyzer/sample/tracer_samples.h"

#include "analyzer/sample/waits.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <sys/param.h>
#include <sys/syscall.h>

/* The samples on either side of a longer gap say little about it, so choose_mode's factor does not
 * enlarge their parts. The settlement spreads the rest over all of the thread's samples. */
enum { LONGEST_EXCESS_NS = 20000000 };

static void take_refusal(struct tasks *tasks, struct thread *thread)
{
    struct task_stat stat;
    struct task_status status;
    if (task_read_stat(thread->id, &stat) && !stat.is_exiting &&
        task_read_status(thread->id.tid, &status))
        tasks_warn(tasks, thread->process,
                   status.tracer ? "has another tracer, so its CPU time has no stacks"
                                 : "may not be traced by this user, so its CPU time has no stacks; "
                                   "run hwprof with sudo to see them");
}

static bool is_of_present_program(struct tasks *tasks, struct thread *thread, uint64_t image)
{
    struct task_stat stat;
    if (image != thread->process->image && task_read_stat(thread->id, &stat))
        tasks_update(tasks, thread, &stat);
    return image == thread->process->image;
}

/* A stop is likelier to take hold at the end of a system call than the time there warrants: the
 * thread may get there before the interrupt reaches its CPU, and it is often preempted there. The
 * kernel's own division into user and system time tells by how much, and samples in user mode make
 * up for it. What they gain the others lose, so that no phase of a run gains on another. Returns
 * what part of a whole sample this one is worth, for the margins. */
static double choose_mode(struct thread *thread, const struct traced_sample *traced)
{
    enum { LEAST_TICKS = 4, MOST_FACTOR = 16 };
    struct mode_tally *user = &thread->in_user, *calls = &thread->in_calls;
    if (!user->sampled_ns && !calls->sampled_ns) {
        user->first_ticks = traced->stat.user_ticks;
        calls->first_ticks = traced->stat.system_ticks;
    }
    thread->last_run_mode = traced->system_call < 0 ? user : calls;
    thread->last_run_factor = 1;
    uint64_t user_ticks = amount_less(traced->stat.user_ticks, user->first_ticks),
             system_ticks = amount_less(traced->stat.system_ticks, calls->first_ticks);
    if (user_ticks < LEAST_TICKS || !user->sampled_ns)
        return 1;
    double user_ns = (double)user->sampled_ns, calls_ns = (double)calls->sampled_ns;
    double ratio = calls_ns / user_ns * (double)user_ticks / (double)(system_ticks + 1);
    ratio = MAX(1, MIN(ratio, MOST_FACTOR));
    thread->last_run_factor =
        (traced->system_call < 0 ? ratio : 1) * (user_ns + calls_ns) / (ratio * user_ns + calls_ns);
    return traced->system_call < 0 ? 1 : 1 / ratio;
}

static void add_to_last_run(struct thread *thread, uint64_t samples, uint64_t weight_ns)
{
    if (!thread->last_run.samples || !weight_ns)
        return;
    thread->last_run_mode->sampled_ns += weight_ns;
    uint64_t corrected_ns = (uint64_t)((double)weight_ns * thread->last_run_factor);
    ledger_note(&thread->ledger,
                &(struct sighting){thread->last_run.key, samples, .weight = corrected_ns});
}

/* A sample that is on time stands for one period. On a busy machine the tracer is often late, and
 * what the thread has run beyond a period lies between its last two samples. */
static void take_sample(struct tasks *tasks, struct thread *thread,
                        const struct traced_sample *traced)
{
    uint64_t excess_ns = MIN(amount_less(traced->ran_ns, tasks->period_ns), LONGEST_EXCESS_NS);
    bool is_long_gap = excess_ns == LONGEST_EXCESS_NS;
    if (is_long_gap)
        thread->last_run_factor = MIN(thread->last_run_factor, 1);
    /* A thread that has just been woken has used no CPU time where it stands. */
    if (traced->was_queued && waits_has_blocked_in(thread, traced->system_call)) {
        thread->woken_ns += traced->queued_ns;
        add_to_last_run(thread, 0, excess_ns);
        return;
    }
    /* Reading its CPU time has a thread preempted if that is overdue. So a tracer that waited for
     * the CPU finds it there, wherever it has spent the time. */
    if (traced->was_queued && thread->last_run.samples &&
        traced->span_ns > tasks->period_ns + tasks->period_ns / 8 &&
        (traced->system_call == SYS_clock_gettime || traced->system_call == SYS_getrusage)) {
        add_to_last_run(thread, 0, MIN(traced->ran_ns, tasks->period_ns) + excess_ns);
        return;
    }
    if (!is_of_present_program(tasks, thread, traced->stat.image) || !thread->process->is_wanted)
        return;
    add_to_last_run(thread, 0, excess_ns / 2);
    uint64_t weight_ns =
        MIN(MAX(traced->ran_ns, traced->unqueued_ns), tasks->period_ns) + excess_ns / 2 + 1;
    struct stack_sample sample = {traced->id.tid, .stack = traced->stack,
                                  .stack_size = traced->stack_size, .user_addresses = traced->chain,
                                  .user_depth = traced->chain_depth};
    stack_sample_from_ptrace(&sample, &traced->registers);
    thread->last_run = (struct sighting){{.system_call = -1}, .samples = 1};
    unwind_sample(thread->process->space, &sample, &thread->last_run.key);
    double worth = choose_mode(thread, traced);
    if (is_long_gap)
        thread->last_run_factor = MIN(thread->last_run_factor, 1);
    /* One that has hardly run since the last stop is no new observation. */
    thread->uncounted_samples += weight_ns > tasks->period_ns / 4 ? worth : 0;
    bool is_counted = thread->uncounted_samples >= 1;
    thread->uncounted_samples -= is_counted;
    add_to_last_run(thread, is_counted, weight_ns);
}

static void take(void *context, const struct traced_sample *traced)
{
    struct tasks *tasks = context;
    struct thread *thread = tasks_thread(tasks, traced->id.tid);
    if (!thread)
        return;
    if (traced->refusal) {
        take_refusal(tasks, thread);
        return;
    }
    tasks->has_news |= traced->has_slept;
    thread->stopped_ns += traced->stopped_ns;
    thread->woken_ns += traced->woken_ns;
    thread->wake_ups += (int64_t)traced->wake_ups;
    thread->preemptions += traced->preemptions;
    thread->next_look_ns = 0;
    take_sample(tasks, thread, traced);
}

void tracer_samples_take(struct tracer *tracer, struct tasks *tasks)
{
    tasks->dropped += tracer_drain(tracer, take, tasks);
}

void tracer_samples_list(struct tracer *tracer, struct tasks *tasks)
{
    if (!tasks->has_changed)
        return;
    AUTO_FREE struct task_id *ids = memory_calloc(HASH_COUNT(tasks->threads), sizeof *ids);
    size_t count = 0;
    for (const struct thread *thread = tasks->threads; thread; thread = thread->hh.next)
        if (thread->process->is_wanted)
            ids[count++] = thread->id;
    tasks->has_changed = !tracer_set_threads(tracer, ids, count);
}
