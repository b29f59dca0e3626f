/* task_files: what /proc tells of one thread. Any thread may call these. Each returns false once
 * the thread is gone, and takes some 5 us. */
#pragma once
#include "common/util/task_times.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { TASK_NAME_BYTES = 16 };

struct task_id {
    pid_t pid, tid;
};

/* The file `name` of the thread's folder, ended by a 0. Returns its length, or a negative errno. */
ssize_t task_read(struct task_id id, const char *name, char *text, size_t size);

/* Keeps the files that are read for each sample open, for the calling thread and up to 64 others.
 * That makes a reading some four times as quick. Passing false closes them. */
void task_keep_files(bool keeps);

struct task_stat {
    char state, name[TASK_NAME_BYTES];
    bool is_exiting;
    bool has_no_exit_signal; /* of a process: its end is not signalled to its parent */
    pid_t parent;
    int cpu; /* on which it has run last */
    uint64_t start;
    uint64_t image; /* changes at exec; 0 during one, or if the process may not be traced */
    uint64_t user_ticks, system_ticks;
    uint64_t children_cpu_ns; /* of the children that its process has reaped, and of theirs */
};

bool task_read_stat(struct task_id id, struct task_stat *stat);

bool task_read_times(struct task_id id, struct task_times *times);

struct task_status {
    pid_t pid, parent, tracer;
    uint64_t sleeps;
    uint64_t pending_signals, ignored_signals, caught_signals; /* bit 0 is signal 1 */
};

/* Needs only the tid. */
bool task_read_status(pid_t tid, struct task_status *status);

struct task_wait {
    int32_t system_call; /* -1 in a page fault, or when stopped */
    uint64_t arguments[6], sp, pc;
};

/* Returns 1 for a blocked thread, 0 for one that can run, or a negative errno. It wakes nothing. */
int task_read_wait(struct task_id id, struct task_wait *wait);

/* Copies what is mapped of `size` bytes, and returns how many those are. */
size_t task_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size);

/* Asks the scheduler to run the calling thread as soon as it wakes. A sampler that has to wait for
 * a CPU sees the program only at the moments when that gives one up. */
void task_run_promptly(void);

/* Go's runtime handles SIGURG, with which it preempts goroutines. Few other programs do. */
bool task_may_be_go(const struct task_status *status);
