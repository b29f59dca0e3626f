#include "analyzer/sample/perf_records.h"

#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"

#include <sys/param.h>

struct reader {
    struct tasks *tasks;
    bool has_lost;
};

/* The kernel's layouts, after the header. */
struct ids {
    int32_t pid, tid;
};

struct task_record {
    int32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct ids ids;
    char name[];
};

struct mapping_record {
    struct ids ids;
    uint64_t address, length, file_offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct sample_record {
    struct ids ids;
    uint64_t time_ns, period, chain_length;
    uint64_t rest[]; /* the call chain, the user's registers, the user's stack */
};

struct lost_record {
    uint64_t id, count;
};

/* The addresses that follow the marker `context` in the call chain. */
static size_t find_chain(const struct sample_record *record, uint64_t context,
                         const uint64_t **addresses)
{
    size_t first = 0, depth = 0;
    while (first < record->chain_length && record->rest[first++] != context)
        continue;
    while (first + depth < record->chain_length && record->rest[first + depth] < PERF_CONTEXT_MAX)
        depth++;
    *addresses = record->rest + first;
    return depth;
}

static void read_stack(const struct sample_record *record, struct stack_sample *sample)
{
    sample->kernel_depth = find_chain(record, PERF_CONTEXT_KERNEL, &sample->kernel_addresses);
    sample->user_depth = find_chain(record, PERF_CONTEXT_USER, &sample->user_addresses);
    const uint64_t *at = record->rest + record->chain_length;
    uint64_t abi = *at++;
    if (abi == PERF_SAMPLE_REGS_ABI_64)
        stack_sample_from_perf(sample, at);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        at += __builtin_popcountll(unwind_perf_register_mask);
    uint64_t room = *at++;
    if (room) {
        sample->stack = at;
        sample->stack_size = at[room / sizeof *at];
    }
}

static void take_sample(struct tasks *tasks, const struct sample_record *record)
{
    struct thread *thread = tasks_thread(tasks, record->ids.tid);
    if (!thread || !thread->process->is_wanted || thread->process->is_executing)
        return;
    struct stack_sample sample = {.tid = record->ids.tid};
    read_stack(record, &sample);
    struct sample_key key = {.system_call = -1, .state = SAMPLE_ON_CPU};
    unwind_sample(thread->process->space, &sample, &key);
    if (tasks->counts_cpu) {
        ledger_note(&thread->ledger, &(struct sighting){key, 1, .weight = tasks->period_ns});
    } else {
        key.thread = tasks_entry(tasks, thread);
        sample_set_add(tasks->set, &(struct sample_count){key, 1, .events = record->period,
                                                          .system_call_name = ""});
    }
}

/* Once a thread has ended, these records are all that tells of its last time on a CPU and in
 * the run queue. The kernel adds a stay in the queue to its figure only when the stay ends. */
static void take_switch(struct thread *thread, int kind, uint64_t time_ns)
{
    if (thread->last_switch == SWITCH_IN) {
        thread->unread_cpu_ns += amount_less(time_ns, MAX(thread->switched_ns, thread->read_ns));
        thread->on_cpu_ns += amount_less(time_ns, thread->switched_ns);
    }
    if (thread->last_switch == SWITCH_PREEMPTED) {
        uint64_t stay_ns = amount_less(time_ns, thread->switched_ns);
        thread->preempted_ns += stay_ns;
        thread->preemptions++;
        thread->unread_queue_ns += time_ns > thread->read_ns ? stay_ns : 0;
    }
    thread->wake_ups += thread->last_switch == SWITCH_BLOCKED;
    thread->has_woken |=
        thread->last_switch == SWITCH_BLOCKED || thread->last_switch == SWITCH_UNKNOWN;
    thread->last_switch = kind;
    thread->switched_ns = time_ns;
    if (!thread->has_switched)
        thread->first_switched_ns = time_ns;
    thread->has_switched = true;
    thread->next_look_ns = 0;
}

static int kind_of_switch(const struct perf_event_header *header)
{
    return !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)        ? SWITCH_IN
           : header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED
                                                                : SWITCH_BLOCKED;
}

static void take_start(struct tasks *tasks, const struct task_record *record, uint64_t time_ns)
{
    struct thread *parent = tasks_thread(tasks, record->parent_tid);
    if (!parent || tasks_thread(tasks, record->tid))
        return;
    struct process *process = tasks_process(tasks, record->pid);
    if (!process && tasks->filter.no_children)
        return;
    process = process ?: tasks_fork(tasks, parent->process, record->pid);
    struct thread *thread = tasks_add_thread(tasks, process, record->tid, parent->name, time_ns);
    thread->has_events = true;
    take_switch(thread, SWITCH_PREEMPTED, time_ns);
}

/* The kernel also ends the events of a thread that gains privileges by exec. It then goes on
 * without them, so that its children are still found. */
static void take_end(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
    take_switch(thread, SWITCH_BLOCKED, time_ns);
    struct task_stat stat;
    bool is_there = task_read_stat(thread->id, &stat);
    if (is_there && !stat.is_exiting && !stat.image && thread->process->thread_count == 1) {
        thread->has_events = false;
        tasks_rename(tasks, thread, stat.name);
        tasks_exec(tasks, thread->process, NULL);
        tasks_warn(tasks, thread->process, PERF_REFUSED_PROCESS);
        return;
    }
    if (is_there && stat.is_exiting)
        tasks_read_times(thread);
    tasks_end_thread(tasks, thread, time_ns);
}

/* When a thread other than the first executes, it takes the id of the first, which has ended. */
static struct thread *take_over(struct tasks *tasks, pid_t pid, const char *name)
{
    struct process *process = tasks_process(tasks, pid);
    if (!process)
        return NULL;
    struct thread *heir = tasks_add_thread(tasks, process, pid, name, 0), *thread, *next;
    heir->has_events = true;
    HASH_ITER(hh, tasks->threads, thread, next)
    {
        if (thread->process == process && thread != heir)
            tasks_end_thread(tasks, thread, 0);
    }
    return heir;
}

static void take_name(struct tasks *tasks, const struct name_record *record, bool is_exec,
                      uint64_t time_ns)
{
    struct thread *thread = tasks_thread(tasks, record->ids.tid);
    if (!thread && is_exec)
        thread = take_over(tasks, record->ids.pid, record->name);
    if (!thread)
        return;
    tasks_rename(tasks, thread, record->name);
    thread->process->is_executing |= is_exec;
    if (is_exec)
        take_switch(thread, SWITCH_IN, time_ns);
}

/* The first code that an exec maps is the program's. */
static void take_mapping(struct tasks *tasks, const struct mapping_record *record)
{
    struct process *process = tasks_process(tasks, record->ids.pid);
    if (process && process->is_executing && record->inode)
        tasks_exec(tasks, process, record->path);
    if (process && process->space)
        address_space_map(process->space,
                          &(struct code_mapping){record->address, record->address + record->length,
                                                 record->file_offset, record->inode, record->path});
}

static void take(void *context, const struct perf_event_header *header, uint64_t time_ns)
{
    struct reader *reader = context;
    struct tasks *tasks = reader->tasks;
    const void *body = header + 1;
    struct thread *thread;
    tasks->has_news |= header->type != PERF_RECORD_SAMPLE && header->type != PERF_RECORD_SWITCH;
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(tasks, body);
        break;
    case PERF_RECORD_SWITCH:
        if (!(thread = tasks_thread(tasks, ((const struct ids *)body)->tid)))
            break;
        tasks->has_news |=
            thread->last_switch == SWITCH_BLOCKED || kind_of_switch(header) == SWITCH_BLOCKED;
        take_switch(thread, kind_of_switch(header), time_ns);
        break;
    case PERF_RECORD_FORK:
        take_start(tasks, body, time_ns);
        break;
    case PERF_RECORD_EXIT:
        if ((thread = tasks_thread(tasks, ((const struct task_record *)body)->tid)))
            take_end(tasks, thread, time_ns);
        break;
    case PERF_RECORD_COMM:
        take_name(tasks, body, header->misc & PERF_RECORD_MISC_COMM_EXEC, time_ns);
        break;
    case PERF_RECORD_MMAP2:
        take_mapping(tasks, body);
        break;
    case PERF_RECORD_LOST:
        tasks->dropped += ((const struct lost_record *)body)->count;
        reader->has_lost = true;
        break;
    default:
        break;
    }
}

/* Any switch, exec or mapping may have been among the lost records. */
static void start_afresh(struct tasks *tasks)
{
    for (struct thread *thread = tasks->threads; thread; thread = thread->hh.next) {
        thread->last_switch = SWITCH_UNKNOWN;
        thread->switched_ns = tasks->heard_ns;
        thread->has_switched = true;
        thread->next_look_ns = 0;
    }
    for (struct process *process = tasks->processes; process; process = process->hh.next)
        tasks_check_program(tasks, process);
}

bool perf_records_take(struct perf_rings *rings, struct tasks *tasks)
{
    struct reader reader = {tasks, false};
    tasks->heard_ns = clock_now_ns();
    perf_rings_drain(rings, take, &reader);
    if (reader.has_lost)
        start_afresh(tasks);
    return reader.has_lost;
}
