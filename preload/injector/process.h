/* process: another process, as /proc shows it. */
#pragma once
#include "common/util/error.h"
#include "common/util/task_times.h"
#include "common/util/util.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
    uint64_t start, end, offset;
    bool is_code;
    const char *path; /* empty for anonymous memory */
};

struct process {
    pid_t pid;
    pid_t live_tid; /* the first thread may have ended, and then shows nothing */
    int lock;
    char *auxiliary_vector; /* of that program */
    size_t auxiliary_size;
    int memory; /* it stays with the program, so all access fails after an exec */
    char name[16];
    struct mapping *mappings;
    size_t mapping_count;
    char *mappings_text;
};

/* Takes a lock that other injectors wait for, and itself waits for it that long. A process that has
 * ended gives -ESRCH. Close it whatever the result is. */
int process_open(struct process *process, pid_t pid, uint64_t patience_ns, struct error *err);
void process_close(struct process *process);

/* Whether it has executed another program since it was opened, and opens it again for that. */
bool process_has_executed(const struct process *process);
int process_reopen(struct process *process, struct error *err);

/* Reads the list of mappings again. */
bool process_list_mappings(struct process *process);
const struct mapping *process_mapping_at(const struct process *process, uint64_t address);

/* Both pass over the protection of pages. */
bool process_read(const struct process *process, uint64_t address, void *bytes, size_t size);
bool process_write(const struct process *process, uint64_t address, const void *bytes, size_t size);

/* A copy with a NUL after it, which the caller frees, or NULL. */
void *process_copy(const struct process *process, uint64_t address, size_t size);

/* Returns how many bytes the process itself could read there, up to `size`. */
size_t process_read_some(const struct process *process, uint64_t address, void *bytes, size_t size);

/* Of its auxiliary vector, or 0. */
uint64_t process_auxiliary(const struct process *process, uint64_t type);

/* The id of the thread that the process itself knows by `inner_tid`, or 0. */
pid_t process_find_thread(const struct process *process, pid_t inner_tid);

/* The rest takes the id of a process or of a thread. The caller frees each result. */

/* All of /proc/ID/NAME with a NUL after it, or NULL. `size` may be NULL. */
char *proc_read(pid_t id, const char *name, size_t *size);

/* The numbers among the names in /proc/ID/task, or with an id of 0 in /proc. */
pid_t *proc_list(pid_t id, size_t *count);

/* The text after "LABEL:" and its tab in the text of a status file, which may be NULL; or "". */
const char *proc_field(const char *status, const char *label);

/* Whether it is in our namespace of that kind, such as "mnt". */
bool proc_shares_namespace(pid_t id, const char *kind);

/* The id by which it knows itself, in its own pid namespace. */
pid_t proc_inner_id(pid_t tid);

/* As ps shows it: R, S, D, T, Z and so on. One that is gone has X. */
char proc_state(pid_t id);

/* What the scheduler has given a thread, or zeros. */
struct task_times proc_schedstat(pid_t tid);

static inline bool proc_has_ended(pid_t id)
{
    char state = proc_state(id);
    return state == 'Z' || state == 'X';
}

enum { NS_PER_US = 1000, NS_PER_MS = 1000000 };
#define NS_PER_SECOND 1000000000ULL

uint64_t now_ns(void);
void nap_ns(uint64_t ns);
