#include "analyzer/sample/waits.h"

#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "common/util/util.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>

enum {
    STACK_BYTES = 16384,
    /* The longest rest between looks at an idle thread: this, or that much for each thread. */
    LONGEST_REST_NS = 32000000,
    REST_PER_THREAD_NS = 500000,
    BUSY_FOR_NS = 500000000,
    YOUNG_WAIT_STAYS = 22, /* about half a second */
};

bool waits_has_blocked_in(const struct thread *thread, int32_t system_call)
{
    size_t word = (size_t)system_call / 64;
    return word < COUNT_OF(thread->blocking_calls) &&
           thread->blocking_calls[word] >> system_call % 64 & 1;
}

static void note(struct thread *thread, uint64_t samples, uint64_t weight_ns)
{
    if (thread->is_blocked)
        ledger_note(&thread->ledger,
                    &(struct sighting){thread->wait, samples, .weight = weight_ns});
}

static bool is_readable(pid_t tid, uint64_t address)
{
    return task_read_memory(tid, address, &(char){0}, 1);
}

/* After any stop, a wait with a timeout goes on as restart_syscall. Only four calls do, and their
 * arguments are still there to tell them apart. */
static int32_t find_restarted_call(pid_t tid, const uint64_t *arguments)
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    uint32_t word;
    bool has_pointer_first = task_read_memory(tid, arguments[0], &word, sizeof word);
    if (!has_pointer_first && is_readable(tid, arguments[2]))
        return SYS_clock_nanosleep;
    if (has_pointer_first && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
        word == (uint32_t)arguments[2] && is_readable(tid, arguments[3]))
        return SYS_futex;
#ifdef SYS_poll
    if (!has_pointer_first || (arguments[1] && !is_readable(tid, arguments[1])))
        return SYS_poll;
#endif
    return SYS_nanosleep;
}

/* Sets `wait`. Returns false if the thread is not blocked, or has moved during the look. */
static bool find_wait(struct tasks *tasks, struct thread *thread, char state)
{
    struct task_wait wait;
    int found = task_read_wait(thread->id, &wait);
    struct sample_key key = {0, SAMPLE_NONE, -1, SAMPLE_WAITING, .cut_short = true};
    if (found == -EPERM || found == -EACCES) {
        tasks_warn(tasks, thread->process,
                   "may not be traced by this user, so its waits have no stacks; run hwprof with "
                   "sudo to see them");
        thread->wait = key;
        return thread->has_events && thread->last_switch ? thread->last_switch == SWITCH_BLOCKED
                                                         : state != 'R';
    }
    if (found <= 0)
        return false;
    if (wait.system_call == SYS_restart_syscall)
        wait.system_call = find_restarted_call(thread->id.tid, wait.arguments);
    uint64_t stack[STACK_BYTES / sizeof(uint64_t)], turns = thread->times.turns;
    struct stack_sample sample = {.tid = thread->id.tid, .stack = stack};
    sample.stack_size = task_read_memory(thread->id.tid, wait.sp, stack, sizeof stack);
    /* Our own tracer's stops look like waits. */
    struct task_stat stat;
    if (!thread->has_events && (!task_read_stat(thread->id, &stat) || stat.state == 't' ||
                                stat.state == 'R' || stat.image != thread->process->image))
        return false;
    if (!tasks_read_times(thread) || thread->times.turns != turns)
        return false;
    stack_sample_from_blocked(&sample, wait.sp, wait.pc);
    key.system_call = wait.system_call;
    key.cut_short = false;
    unwind_sample(thread->process->space, &sample, &key);
    thread->wait = key;
    if ((size_t)wait.system_call / 64 < COUNT_OF(thread->blocking_calls))
        thread->blocking_calls[wait.system_call / 64] |= UINT64_C(1) << wait.system_call % 64;
    return true;
}

/* A stack may have been cut short in code whose mapping was not yet known. It is unwound again at
 * the 1st, 2nd, 4th and so on of the looks that find the thread still there. */
static void retry_stack(struct tasks *tasks, struct thread *thread)
{
    thread->stays++;
    if (thread->wait.cut_short && !(thread->stays & (thread->stays - 1)) &&
        thread->process->is_wanted && thread->times.turns == thread->wait_turns)
        find_wait(tasks, thread, 'S');
}

static void stay(struct tasks *tasks, struct thread *thread, uint64_t now_ns)
{
    retry_stack(tasks, thread);
    uint64_t gap_ns = amount_less(now_ns, thread->looked_ns);
    uint64_t longest_ns =
        MAX(LONGEST_REST_NS, (uint64_t)HASH_COUNT(tasks->threads) * REST_PER_THREAD_NS);
    /* The whole gap is known, so it is worth as many looks as would have fitted. */
    ledger_note(&thread->ledger,
                &(struct sighting){thread->wait, gap_ns / WAITS_LOOK_NS ?: 1, gap_ns, gap_ns});
    tasks_note_blocked(thread, now_ns);
    thread->looked_ns = now_ns;
    thread->next_look_ns = now_ns + MIN(gap_ns + gap_ns / 4, longest_ns);
}

/* A thread that was woken has no turn, and perf no record, until it gets a CPU. That can take far
 * longer than a short wait did. Beside a long wait it matters little, so that is not checked. */
static bool is_woken(const struct thread *thread)
{
    struct task_stat stat;
    return thread->stays < YOUNG_WAIT_STAYS && task_read_stat(thread->id, &stat) &&
           stat.state == 'R';
}

/* Each look stands for half of the gap on either side, and this returns what is left for the new
 * one. Looks at a long wait are far apart, but perf tells when it ended. */
static uint64_t note_end_of_gap(struct thread *thread, uint64_t now_ns)
{
    uint64_t gap_ns = amount_less(now_ns, thread->looked_ns);
    uint64_t lasted_ns = amount_less(thread->first_switched_ns, thread->looked_ns);
    if (!thread->is_blocked || !thread->stays || !lasted_ns || lasted_ns > gap_ns) {
        note(thread, 0, gap_ns / 2 + 1);
        return gap_ns / 2 + 1;
    }
    note(thread, 0, lasted_ns);
    return (gap_ns - lasted_ns) / 2 + 1;
}

/* Returns false if the thread is gone. */
static bool look(struct tasks *tasks, struct thread *thread, uint64_t now_ns)
{
    bool is_unchanged = thread->has_events && !thread->has_switched;
    thread->has_switched = false;
    if (is_unchanged && thread->is_blocked && !is_woken(thread)) {
        stay(tasks, thread, now_ns);
        return true;
    }
    /* perf has just told that it has been on a CPU since the last look. */
    if (is_unchanged && thread->last_switch == SWITCH_IN) {
        thread->looked_ns = now_ns;
        return true;
    }
    if (!tasks_read_times(thread))
        return false;
    if (!is_unchanged && thread->is_blocked && thread->times.turns == thread->wait_turns &&
        !is_woken(thread)) {
        stay(tasks, thread, thread->has_events ? now_ns : thread->read_ns);
        return true;
    }
    struct task_stat stat = {.state = 'S'};
    if (!thread->has_events || !thread->last_switch) {
        if (!task_read_stat(thread->id, &stat))
            return false;
        tasks_update(tasks, thread, &stat);
        if (stat.state == 'Z' || stat.state == 'X')
            return false;
    }
    uint64_t rest_of_gap_ns = note_end_of_gap(thread, now_ns);
    tasks_note_wake_up(thread);
    tasks->has_news |= thread->is_blocked;
    thread->is_blocked = stat.state != 'R' && stat.state != 't' && tasks->counts_waits &&
                         thread->process->is_wanted && find_wait(tasks, thread, stat.state);
    if (thread->wait_turns)
        thread->busy_until_ns = now_ns + BUSY_FOR_NS;
    thread->wait_turns = thread->times.turns;
    thread->stays = 0;
    note(thread, 1, rest_of_gap_ns);
    tasks->has_news |= thread->is_blocked;
    if (thread->is_blocked)
        tasks_note_blocked(thread, thread->has_events ? now_ns : thread->read_ns);
    thread->looked_ns = now_ns;
    bool is_ignored = !thread->process->is_wanted && thread->process->program.path;
    thread->next_look_ns = is_ignored ? now_ns + LONGEST_REST_NS : 0;
    return true;
}

/* Looks at an idle thread are far apart. It has most likely ended with its process, if that has
 * ended too. Returns 0 for a thread that was not idle. */
static uint64_t estimate_end(const struct tasks *tasks, const struct thread *thread,
                             uint64_t now_ns)
{
    if (!thread->is_blocked || !thread->next_look_ns)
        return 0;
    uint64_t latest_ns = MAX(thread->process->seen_ns, thread->looked_ns);
    return tasks_thread(tasks, thread->id.pid) && thread->id.tid != thread->id.pid
               ? thread->looked_ns + amount_less(now_ns, thread->looked_ns) / 2
               : latest_ns;
}

static bool is_chosen(const struct thread *thread, enum waits_choice choice, uint64_t now_ns)
{
    if (choice == WAITS_ALL)
        return true;
    if (now_ns < thread->next_look_ns)
        return false;
    bool is_busy = now_ns < thread->busy_until_ns;
    return choice == WAITS_DUE || choice == (is_busy ? WAITS_DUE_AND_BUSY : WAITS_DUE_AND_OTHER);
}

void waits_look(struct tasks *tasks, enum waits_choice choice)
{
    /* Reading perf's records can take long. A thread may have woken or executed since. */
    uint64_t now_ns = tasks->hears_of_mappings ? tasks->heard_ns : clock_now_ns();
    struct thread *thread, *next;
    HASH_ITER(hh, tasks->threads, thread, next)
    {
        if (!is_chosen(thread, choice, now_ns) ||
            (thread->has_events && (!tasks->counts_waits || !thread->process->is_wanted)))
            continue;
        if (look(tasks, thread, now_ns))
            thread->process->seen_ns = now_ns;
        else if (!thread->has_events)
            tasks_end_thread(tasks, thread, estimate_end(tasks, thread, now_ns));
    }
}
