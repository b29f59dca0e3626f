#include "analyzer/sample/tasks.h"

#include "analyzer/util/agents.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "analyzer/util/text.h"
#include "common/control/protocol.h"
#include "common/control/tracer_name.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_LAG_NS = 1000000000, /* of a running thread's CPU time, on a CPU with no timer ticks */
    MOST_GO_BETWEEN_CPU_NS = 50000000,
};

struct process *tasks_process(const struct tasks *tasks, pid_t pid)
{
    struct process *process;
    HASH_FIND_INT(tasks->processes, &pid, process);
    return process;
}

struct thread *tasks_thread(const struct tasks *tasks, pid_t tid)
{
    struct thread *thread;
    HASH_FIND_INT(tasks->threads, &tid, thread);
    return thread;
}

static bool is_helper_name(const char *name)
{
    static const char *const helpers[] = {MONITOR_FILE,    "hwprof-injector", "hwprof-guard",
                                          "hwprof-parent", "hwprof-changer",  TRACER_THREAD_NAME};
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (!strcmp(name, helpers[i]))
            return true;
    return false;
}

static void describe(struct process *process, const char *file, const char *name)
{
    program_free(&process->program);
    process->program = program_describe(process->pid, file, name);
    process->is_helper |=
        is_helper_name(name) || is_helper_name(text_basename(process->program.file));
}

static bool passes_filter(const struct tasks *tasks, const struct process *process)
{
    return !tasks->filter.program ||
           !strcmp(text_basename(tasks->filter.program), text_basename(process->program.path));
}

static void drop_entry(struct tasks *tasks, uint32_t *entry)
{
    if (*entry != SAMPLE_NONE)
        sample_set_drop_process(tasks->set, *entry);
    *entry = SAMPLE_NONE;
}

/* Gives it an entry and an address space, if it is wanted. */
static void enter(struct tasks *tasks, struct process *process, const struct process *forked_from)
{
    if (process->space)
        address_space_close(process->space);
    process->space = NULL;
    process->is_wanted =
        process->program.path && !process->is_helper && passes_filter(tasks, process);
    tasks->has_changed = tasks->has_news = true;
    if (process->is_helper)
        drop_entry(tasks, &process->forked_entry);
    if (!process->is_wanted)
        return;
    process->entry = sample_set_process(
        tasks->set,
        &(struct sample_process){(uint32_t)process->pid, (uint32_t)process->parent, process->start,
                                 process->program.path, process->program.command});
    process->space = forked_from && forked_from->space
                         ? address_space_fork(forked_from->space, process->pid, process->entry)
                         : address_space_open(tasks->unwinder, process->pid, process->entry);
}

static struct process *new_process(struct tasks *tasks, pid_t pid, const struct task_stat *stat)
{
    struct process *process = memory_calloc(1, sizeof *process);
    *process = (struct process){pid, stat->parent, stat->start, .image = stat->image};
    process->forked_entry = process->parents_forked_entry = SAMPLE_NONE;
    const struct process *parent = tasks_process(tasks, stat->parent);
    process->is_helper = parent && parent->is_helper;
    HASH_ADD_INT(tasks->processes, pid, process);
    return process;
}

static uint64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    return clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used)
               ? 0
               : (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

static bool is_library(const struct procfs_map *map, void *context)
{
    (void)context;
    return !strncmp(text_basename(map->path), "libhwprof", strlen("libhwprof"));
}

struct process *tasks_add_process(struct tasks *tasks, pid_t pid, const struct task_stat *stat,
                                  bool is_new)
{
    struct process *process = new_process(tasks, pid, stat);
    if (!is_new) {
        process->counted_ns = process_cpu_ns(pid);
        process->children_counted_ns = stat->children_cpu_ns;
    }
    process->is_like_go_between =
        stat->has_no_exit_signal && procfs_find_code(stat->parent, is_library, NULL) > 0;
    describe(process, NULL, stat->name);
    enter(tasks, process, NULL);
    /* The monitor gets an exit signal just before its exec shows. */
    const struct process *parent = tasks_process(tasks, stat->parent);
    if (process->is_wanted &&
        (process->is_like_go_between || (parent && parent->is_like_go_between)))
        process->forked_entry = process->entry;
    if (process->is_like_go_between && parent)
        process->parents_forked_entry = parent->forked_entry;
    if (process->space)
        address_space_read_maps(process->space);
    return process;
}

struct process *tasks_add_waiting_root(struct tasks *tasks, const struct task_stat *stat)
{
    struct process *process = new_process(tasks, tasks->root, stat);
    process->counted_ns = process_cpu_ns(tasks->root);
    return process;
}

struct process *tasks_fork(struct tasks *tasks, const struct process *parent, pid_t pid)
{
    struct task_stat stat = {0};
    task_read_stat((struct task_id){pid, pid}, &stat);
    stat.parent = parent->pid;
    struct process *process = new_process(tasks, pid, &stat);
    if (parent->program.path)
        process->program = program_copy(&parent->program);
    enter(tasks, process, parent);
    process->forked_entry = process->is_wanted ? process->entry : SAMPLE_NONE;
    process->parents_forked_entry = parent->forked_entry;
    return process;
}

bool tasks_read_times(struct thread *thread)
{
    struct task_times times;
    if (!task_read_times(thread->id, &times))
        return false;
    uint64_t now_ns = clock_now_ns();
    /* Such figures are another thread's, which has taken over the id by exec. Its time so far has
     * been counted under its own. The sums may wrap around. */
    if (times.cpu_ns < thread->times.cpu_ns || times.queue_ns < thread->times.queue_ns ||
        times.cpu_ns - thread->times.cpu_ns > now_ns - thread->read_ns + LONGEST_LAG_NS) {
        thread->first.cpu_ns += times.cpu_ns - thread->times.cpu_ns;
        thread->first.queue_ns += times.queue_ns - thread->times.queue_ns;
    }
    thread->times = times;
    thread->read_ns = now_ns;
    thread->unread_cpu_ns = thread->unread_queue_ns = 0;
    return true;
}

struct thread *tasks_add_thread(struct tasks *tasks, struct process *process, pid_t tid,
                                const char *name, uint64_t start_ns)
{
    struct thread *thread = memory_calloc(1, sizeof *thread);
    *thread = (struct thread){{process->pid, tid}, process, .entry = SAMPLE_NONE};
    snprintf(thread->name, sizeof thread->name, "%s", name);
    if (!start_ns) {
        task_read_times(thread->id, &thread->times);
        thread->first = thread->times;
    }
    thread->since_ns = thread->read_ns = thread->looked_ns = start_ns ?: clock_now_ns();
    process->thread_count++;
    tasks->has_changed = tasks->has_news = true;
    HASH_ADD(hh, tasks->threads, id.tid, sizeof(pid_t), thread);
    return thread;
}

uint32_t tasks_entry(struct tasks *tasks, struct thread *thread)
{
    if (thread->entry == SAMPLE_NONE)
        thread->entry = sample_set_thread(
            tasks->set, &(struct sample_thread){thread->process->entry, (uint32_t)thread->id.tid,
                                                thread->name});
    return thread->entry;
}

/* It may have ended already. */
static void drop_go_between(struct tasks *tasks, struct process *monitor)
{
    struct process *parent = tasks_process(tasks, monitor->parent);
    if (parent && monitor->parents_forked_entry != SAMPLE_NONE) {
        parent->is_helper = true;
        enter(tasks, parent, NULL);
    }
    drop_entry(tasks, &monitor->parents_forked_entry);
}

void tasks_rename(struct tasks *tasks, struct thread *thread, const char *name)
{
    if (!strcmp(thread->name, name))
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->entry = SAMPLE_NONE;
    if (thread->id.tid == thread->id.pid && is_helper_name(name)) {
        thread->process->is_helper = true;
        enter(tasks, thread->process, NULL);
        if (!strcmp(name, MONITOR_FILE))
            drop_go_between(tasks, thread->process);
    }
}

static uint64_t cpu_used_ns(const struct thread *thread)
{
    return thread->times.cpu_ns - thread->first.cpu_ns + thread->unread_cpu_ns;
}

static uint64_t queued_ns(const struct thread *thread)
{
    return thread->times.queue_ns - thread->first.queue_ns + thread->unread_queue_ns;
}

void tasks_note_blocked(struct thread *thread, uint64_t now_ns)
{
    thread->waited_ns =
        amount_less(now_ns, thread->since_ns + MAX(cpu_used_ns(thread), thread->on_cpu_ns) +
                                queued_ns(thread) + thread->stopped_ns);
}

/* Each wake-up is followed by a stay in the run queue, however long the wait was. A wait that has
 * outlasted a look has had one. A shorter one also stands for those that no look has found. */
void tasks_note_wake_up(struct thread *thread)
{
    if (!thread->is_blocked)
        return;
    int64_t wake_ups = thread->stays ? 1 : MAX(thread->wake_ups, 1);
    struct sighting end = {thread->wait, 1, .weight = (uint64_t)wake_ups};
    end.key.state = SAMPLE_RUNNABLE;
    ledger_note(&thread->ledger, &end);
    thread->wake_ups -= wake_ups;
}

/* perf tells how long a thread was preempted. The tracer sees how long it queued after a wait. */
static double preempted_share(struct thread *thread, uint64_t queue_ns)
{
    uint64_t known_ns = thread->has_events ? thread->preempted_ns : thread->woken_ns;
    double share = (double)MIN(known_ns, queue_ns) / (double)queue_ns;
    bool has_woken = thread->has_woken;
    thread->preempted_ns = thread->woken_ns = 0;
    thread->has_woken = false;
    if (!thread->has_events)
        return 1 - share;
    return has_woken ? share : 1;
}

static uint32_t unsampled_kernel_node(struct sample_set *set)
{
    static const struct sample_source source = {"[kernel]", "", "", 0, 0};
    uint32_t module = sample_set_module(
        set, &(struct sample_module){SAMPLE_MODULE_KERNEL, "[kernel]", "", SAMPLE_NONE});
    uint32_t location = sample_set_location(set, module, 0);
    if (!set->locations[location].source_count)
        sample_set_name(set, location,
                        &(struct sample_location){.sources = &source, .source_count = 1});
    bool cut_short = false;
    return sample_set_stack(set, &location, 1, &cut_short);
}

static void settle(struct tasks *tasks, struct thread *thread, bool is_last)
{
    struct ledger *ledger = &thread->ledger;
    struct settlement terms = {
        .total_ns = {[SAMPLE_ON_CPU] = tasks->counts_cpu ? cpu_used_ns(thread) : 0,
                     [SAMPLE_WAITING] = tasks->counts_waits ? thread->waited_ns : 0,
                     [SAMPLE_RUNNABLE] = tasks->counts_waits ? queued_ns(thread) : 0},
        .period_ns = tasks->period_ns,
        .kernel_node = SAMPLE_NONE,
        .dropped = &tasks->dropped,
        .is_last = is_last,
    };
    thread->process->counted_ns += amount_less(cpu_used_ns(thread), thread->counted_ns);
    thread->counted_ns = MAX(thread->counted_ns, cpu_used_ns(thread));
    bool is_agent = is_last && agents_include(thread->id.tid, thread->since_ns);
    if (is_agent && thread->entry != SAMPLE_NONE)
        sample_set_drop_thread(tasks->set, thread->entry);
    if (!thread->process->is_wanted || is_agent) {
        ledger_free(ledger);
        if (thread->process->program.path) /* else the command's exec is under way, and counts */
            memcpy(ledger->paid_ns, terms.total_ns, sizeof ledger->paid_ns);
        return;
    }
    if (!ledger->count && !memcmp(ledger->paid_ns, terms.total_ns, sizeof ledger->paid_ns))
        return;
    terms.thread = tasks_entry(tasks, thread);
    uint64_t queue_ns = ledger_unsorted_queue_ns(ledger, terms.total_ns[SAMPLE_RUNNABLE]);
    if (queue_ns) {
        terms.preempted_share = preempted_share(thread, queue_ns);
        terms.preemptions = thread->preemptions;
        thread->preemptions = 0;
    }
    if (tasks->is_user_only && thread->has_events)
        terms.kernel_node = unsampled_kernel_node(tasks->set);
    ledger_settle(ledger, &terms, tasks->set);
    if (!ledger->woken_ns) /* their time in the run queue is paid */
        thread->wake_ups = MIN(thread->wake_ups, 0);
}

void tasks_exec(struct tasks *tasks, struct process *process, const char *program)
{
    struct thread *thread = tasks_thread(tasks, process->pid);
    if (thread) {
        tasks_note_wake_up(thread);
        settle(tasks, thread, true);
        thread->entry = SAMPLE_NONE;
        thread->is_blocked = false;
        thread->ledger.last_wait = thread->last_run = (struct sighting){0};
    }
    process->is_executing = false;
    describe(process, program, thread ? thread->name : "");
    enter(tasks, process, NULL);
    process->forked_entry = process->parents_forked_entry = SAMPLE_NONE;
}

void tasks_check_program(struct tasks *tasks, struct process *process)
{
    AUTO_FREE char *program = program_file(process->pid);
    if (program && process->program.path &&
        (process->is_executing || strcmp(program, process->program.file) != 0))
        tasks_exec(tasks, process, program);
    if (process->space)
        address_space_read_maps(process->space);
}

void tasks_update(struct tasks *tasks, struct thread *thread, const struct task_stat *stat)
{
    struct process *process = thread->process;
    /* Of a process that may not be traced, or has ended, only the name tells of an exec. */
    bool has_executed = stat->image
                            ? stat->image != process->image
                            : !process->program.path && strcmp(stat->name, thread->name) != 0 &&
                                  (stat->state != 'R' || stat->is_exiting);
    if (has_executed || stat->image || process->program.path)
        tasks_rename(tasks, thread, stat->name);
    if (has_executed && !thread->has_events) {
        process->image = stat->image;
        tasks_exec(tasks, process, NULL);
    }
}

static void count_unseen(struct tasks *tasks, const struct process *process, const char *name,
                         uint64_t *counted_ns, uint64_t used_ns)
{
    if (used_ns <= *counted_ns)
        return;
    if (process->is_wanted) {
        uint32_t entry =
            sample_set_thread(tasks->set, &(struct sample_thread){process->entry, 0, name});
        sample_set_add(tasks->set,
                       &(struct sample_count){{entry, SAMPLE_NONE, -1, .cut_short = true},
                                              .ns = used_ns - *counted_ns,
                                              .system_call_name = ""});
    }
    *counted_ns = used_ns;
}

/* Without perf, a thread or a child can come and go between two searches, and the last moments of
 * any are missed. The process's own totals have that time. */
struct process_totals {
    uint64_t own_ns, children_ns;
};

static struct process_totals read_totals(const struct tasks *tasks, const struct process *process)
{
    struct task_stat stat;
    if (tasks->hears_of_mappings ||
        !task_read_stat((struct task_id){process->pid, process->pid}, &stat) ||
        stat.start != process->start)
        return (struct process_totals){0};
    bool has_children = !tasks->filter.no_children && !tasks->filter.program;
    return (struct process_totals){process_cpu_ns(process->pid),
                                   has_children ? stat.children_cpu_ns : 0};
}

static void count_totals(struct tasks *tasks, struct process *process, struct process_totals totals)
{
    count_unseen(tasks, process, "ended unseen", &process->counted_ns, totals.own_ns);
    count_unseen(tasks, process, "ended unseen", &process->children_counted_ns, totals.children_ns);
}

static void free_process(struct process *process)
{
    if (process->space)
        address_space_close(process->space);
    program_free(&process->program);
    free(process);
}

static void free_thread(struct thread *thread)
{
    ledger_free(&thread->ledger);
    free(thread);
}

void tasks_end_thread(struct tasks *tasks, struct thread *thread, uint64_t end_ns)
{
    struct process *process = thread->process;
    bool has_other_id = thread->id.tid != process->pid;
    if (end_ns && thread->is_blocked)
        ledger_note(
            &thread->ledger,
            &(struct sighting){thread->wait, .weight = amount_less(end_ns, thread->looked_ns)});
    if (end_ns)
        tasks_note_blocked(thread, end_ns);
    tasks_note_wake_up(thread);
    settle(tasks, thread, true);
    HASH_DEL(tasks->threads, thread);
    free_thread(thread);
    tasks->has_changed = tasks->has_news = true;
    struct task_stat heir;
    if (has_other_id && !tasks->hears_of_mappings && !tasks_thread(tasks, process->pid) &&
        task_read_stat((struct task_id){process->pid, process->pid}, &heir) && !heir.is_exiting)
        tasks_add_thread(tasks, process, process->pid, heir.name, 0); /* it has executed */
    if (--process->thread_count)
        return;
    count_totals(tasks, process, read_totals(tasks, process));
    struct process *parent = tasks_process(tasks, process->parent);
    uint64_t used_ns = process->counted_ns + process->children_counted_ns;
    /* Were it the program's after all, its CPU time would still show in its parent's totals. */
    if (process->is_like_go_between && process->forked_entry != SAMPLE_NONE &&
        used_ns < MOST_GO_BETWEEN_CPU_NS)
        drop_entry(tasks, &process->forked_entry);
    else if (parent)
        parent->children_counted_ns += used_ns;
    HASH_DEL(tasks->processes, process);
    free_process(process);
}

/* The totals are read before the threads, so that they hold nothing that a thread has yet to
 * show. */
void tasks_settle(struct tasks *tasks, bool is_last)
{
    size_t count = 0;
    AUTO_FREE struct process_totals *totals =
        memory_calloc(HASH_COUNT(tasks->processes), sizeof *totals);
    for (const struct process *process = tasks->processes; process; process = process->hh.next)
        totals[count++] = read_totals(tasks, process);
    for (struct thread *thread = tasks->threads; thread; thread = thread->hh.next) {
        bool has_rested = thread->has_events && thread->last_switch != SWITCH_IN &&
                          thread->switched_ns < thread->read_ns && thread->is_blocked;
        if (!has_rested)
            tasks_read_times(thread);
        settle(tasks, thread, is_last);
    }
    count = 0;
    for (struct process *process = tasks->processes; process; process = process->hh.next)
        count_totals(tasks, process, totals[count++]);
    if (!tasks->counts_cpu)
        tasks->set->lost += tasks->dropped;
    tasks->dropped = 0;
}

void tasks_warn(struct tasks *tasks, const struct process *process, const char *predicate)
{
    if (!process->is_wanted)
        return;
    AUTO_FREE char *sentence =
        memory_asprintf("%s %s", text_basename(process->program.path), predicate);
    sample_set_warn(tasks->set, sentence);
}

void tasks_free(struct tasks *tasks)
{
    struct thread *thread = tasks->threads;
    HASH_CLEAR(hh, tasks->threads);
    for (struct thread *next; thread; thread = next) {
        next = thread->hh.next;
        free_thread(thread);
    }
    struct process *process = tasks->processes;
    HASH_CLEAR(hh, tasks->processes);
    for (struct process *next; process; process = next) {
        next = process->hh.next;
        free_process(process);
    }
}
