/* tasks: the live processes and threads of the sampled tree, and the time that each has used.
 *
 * perf's records or the search of /proc tell it of each start, exec and end. It serves one thread
 * at a time.
 *
 * hwprof's own processes are left out, and most are known by their names. But the library starts
 * the monitor through a go-between, and until the monitor's exec both look like copies of the
 * program. So their time is taken out of the set afterwards. perf tells whose child the monitor is.
 * The search may find the go-between and miss that, so it goes by what /proc shows: a short life
 * with no exit signal, as the child of a process that has the library. The injector's threads in a
 * host are taken out when they end; see agents.h. */
#pragma once
#include "analyzer/recording/member.h"
#include "analyzer/sample/ledger.h"
#include "analyzer/sample/program.h"
#include "analyzer/sample/task_files.h"
#include "analyzer/unwind/unwind.h"

struct process {
    pid_t pid, parent;
    uint64_t start, image;  /* as in task_stat */
    struct program program; /* all NULL while the root waits to execute its command */
    size_t thread_count;
    uint64_t seen_ns;            /* the last look that found one of its threads */
    bool is_helper;              /* one of hwprof's own */
    bool is_wanted;              /* else it is only followed, for what it may execute or start */
    bool is_executing;           /* perf has told of an exec, and not yet of the program */
    uint32_t entry;              /* in the set, if it is wanted */
    struct address_space *space; /* likewise */

    /* Its entry until it executes, and that of its parent when it was forked; or SAMPLE_NONE. */
    uint32_t forked_entry, parents_forked_entry;
    bool is_like_go_between;

    /* For the CPU time of threads and children that ended unseen. */
    uint64_t counted_ns, children_counted_ns;
    UT_hash_handle hh;
};

struct thread {
    struct task_id id;
    struct process *process;
    char name[TASK_NAME_BYTES];
    uint32_t entry; /* in the set, or SAMPLE_NONE until it is needed */
    struct ledger ledger;

    /* Its time counts from `since_ns`, when the kernel's figures were `first`. */
    uint64_t since_ns, read_ns;
    struct task_times first, times;
    uint64_t preempted_ns, woken_ns; /* parts of its queueing since the last settlement */
    uint64_t preemptions;            /* since the last settlement */
    int64_t wake_ups;    /* that no wait stands for yet; negative while their count is behind */
    uint64_t waited_ns;  /* up to the last moment at which it was seen blocked */
    uint64_t stopped_ns; /* by our own tracer */
    uint64_t counted_ns; /* its part of its process's `counted_ns` */

    /* From perf's records of context switches. */
    bool has_events, has_vanished;
    bool has_woken;    /* since the last settlement, or may have */
    bool has_switched; /* by a record that was read after the last look, whatever its time */
    uint64_t first_switched_ns; /* the time of the first such record */
    uint64_t switched_ns, unread_cpu_ns, unread_queue_ns;
    uint64_t on_cpu_ns; /* over its CPU time by what the hypervisor and interrupts have taken */
    enum { SWITCH_UNKNOWN, SWITCH_IN, SWITCH_PREEMPTED, SWITCH_BLOCKED } last_switch;

    /* For tracer_samples.c. */
    struct mode_tally {
        uint64_t first_ticks, sampled_ns;
    } in_user, in_calls, *last_run_mode;
    double last_run_factor, uncounted_samples;
    struct sighting last_run; /* it has no samples if there is none */

    /* For waits.c. */
    uint64_t looked_ns, next_look_ns, busy_until_ns;
    bool is_blocked;
    struct sample_key wait;
    uint64_t wait_turns;
    uint64_t stays;             /* looks that have found it still in `wait` */
    uint64_t blocking_calls[8]; /* a bit for each system call in which it was seen blocked */
    UT_hash_handle hh;
};

struct tasks {
    struct sample_set *set;
    struct unwinder *unwinder;
    pid_t root;
    struct target_filter filter;
    uint64_t period_ns;
    bool counts_cpu, counts_waits;
    bool hears_of_mappings; /* perf tells of mappings and of exec */
    uint64_t heard_ns;      /* perf's records have been read up to this time */
    bool is_user_only;
    uint64_t dropped; /* as in struct settlement */

    struct process *processes;
    struct thread *threads;
    bool has_changed; /* the list of wanted threads, since the tracer was given it */
    bool has_news;    /* since the last round: a start, an end, an exec, a mapping or a wait */
};

struct process *tasks_process(const struct tasks *tasks, pid_t pid);
struct thread *tasks_thread(const struct tasks *tasks, pid_t tid);

/* A process that was found in /proc. Unless it `is_new`, its time counts from now. */
struct process *tasks_add_process(struct tasks *tasks, pid_t pid, const struct task_stat *stat,
                                  bool is_new);

/* The root, as it waits to execute a command. */
struct process *tasks_add_waiting_root(struct tasks *tasks, const struct task_stat *stat);

struct process *tasks_fork(struct tasks *tasks, const struct process *parent, pid_t pid);

/* `start_ns` is 0 for a thread whose time counts from now. */
struct thread *tasks_add_thread(struct tasks *tasks, struct process *process, pid_t tid,
                                const char *name, uint64_t start_ns);

void tasks_rename(struct tasks *tasks, struct thread *thread, const char *name);

/* `program` is NULL for whatever /proc shows. */
void tasks_exec(struct tasks *tasks, struct process *process, const char *program);

/* Reads the process's program and mappings from /proc again. */
void tasks_check_program(struct tasks *tasks, struct process *process);

/* Takes note of a new name, and of an exec unless perf tells of those. */
void tasks_update(struct tasks *tasks, struct thread *thread, const struct task_stat *stat);

/* The thread's index in the set. */
uint32_t tasks_entry(struct tasks *tasks, struct thread *thread);

/* Reads `times`. Returns false if the thread is gone. */
bool tasks_read_times(struct thread *thread);

/* Says that the thread was blocked at `now_ns`, and has not run since `times` was read. */
void tasks_note_blocked(struct thread *thread, uint64_t now_ns);

/* Says that the wait in which the thread was last seen, if any, is over. */
void tasks_note_wake_up(struct thread *thread);

/* Frees the thread, and its process after the last one. `end_ns` is 0 if it is not known. */
void tasks_end_thread(struct tasks *tasks, struct thread *thread, uint64_t end_ns);

/* Puts all time so far into the set. */
void tasks_settle(struct tasks *tasks, bool is_last);

/* Adds a warning that begins with the program's name. */
void tasks_warn(struct tasks *tasks, const struct process *process, const char *predicate);

void tasks_free(struct tasks *tasks);
