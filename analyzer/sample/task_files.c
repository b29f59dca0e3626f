#include "analyzer/sample/task_files.h"

#include "analyzer/util/clock.h"
#include "common/util/proc_stat.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER = 14,
    FIELD_SYSTEM = 15,
    FIELD_CHILDREN_USER = 16,
    FIELD_CHILDREN_SYSTEM = 17,
    FIELD_START = 22,
    FIELD_CODE_END = 27,
    FIELD_STACK = 28,
    FIELD_EXIT_SIGNAL = 38,
    FIELD_CPU = 39,
    PF_EXITING = 4,
};

enum kept_file { KEPT_STAT, KEPT_SCHEDSTAT, KEPT_STATUS, KEPT_SYSCALL, KEPT_FILES };
enum { KEPT_THREADS = 64 };

static _Thread_local struct kept {
    pid_t tid; /* 0 if there is no descriptor */
    int fd;
} * kept_files;

static int open_file(struct task_id id, const char *name)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id.pid, id.tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static ssize_t read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -errno : length;
}

ssize_t task_read(struct task_id id, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = open_file(id, name);
    return read_text(fd, text, size);
}

/* A descriptor fails once its thread has ended, so an id that is used again gets a new one. */
static ssize_t read_kept(struct task_id id, enum kept_file file, char *text, size_t size)
{
    static const char *const names[] = {"stat", "schedstat", "status", "syscall"};
    if (!kept_files)
        return task_read(id, names[file], text, size);
    struct kept *kept = &kept_files[(size_t)id.tid % KEPT_THREADS * KEPT_FILES + file];
    ssize_t length = kept->tid == id.tid ? read_text(kept->fd, text, size) : 0;
    if (length > 0)
        return length;
    if (kept->tid)
        close(kept->fd);
    kept->fd = open_file(id, names[file]);
    kept->tid = kept->fd < 0 ? 0 : id.tid;
    return read_text(kept->fd, text, size);
}

void task_keep_files(bool keeps)
{
    const size_t count = (size_t)KEPT_THREADS * KEPT_FILES;
    for (size_t i = 0; kept_files && i < count; i++)
        if (kept_files[i].tid)
            close(kept_files[i].fd);
    free(kept_files);
    kept_files = keeps ? calloc(count, sizeof *kept_files) : NULL;
}

bool task_read_stat(struct task_id id, struct task_stat *stat)
{
    char line[1024];
    read_kept(id, KEPT_STAT, line, sizeof line);
    const char *state = proc_stat_field(line, FIELD_STATE), *name = strchr(line, '(');
    if (!state || !name)
        return false;
    uint64_t stack = proc_stat_number(line, FIELD_STACK),
             code_end = proc_stat_number(line, FIELD_CODE_END),
             ticks = proc_stat_number(line, FIELD_CHILDREN_USER) +
                     proc_stat_number(line, FIELD_CHILDREN_SYSTEM);
    *stat = (struct task_stat){
        .state = *state,
        .is_exiting = proc_stat_number(line, FIELD_FLAGS) & PF_EXITING,
        .has_no_exit_signal = !proc_stat_number(line, FIELD_EXIT_SIGNAL),
        .parent = (pid_t)proc_stat_number(line, FIELD_PARENT),
        .cpu = (int)proc_stat_number(line, FIELD_CPU),
        .start = proc_stat_number(line, FIELD_START),
        .image = stack && code_end ? stack + code_end : 0,
        .user_ticks = proc_stat_number(line, FIELD_USER),
        .system_ticks = proc_stat_number(line, FIELD_SYSTEM),
        .children_cpu_ns = ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)),
    };
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(state - name - 3), name + 1);
    return true;
}

bool task_read_times(struct task_id id, struct task_times *times)
{
    char line[96];
    if (read_kept(id, KEPT_SCHEDSTAT, line, sizeof line) <= 0)
        return false;
    *times = task_times_parse(line);
    return true;
}

static uint64_t labelled_number(const char *text, const char *label, int base)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

bool task_read_status(pid_t tid, struct task_status *status)
{
    char text[8192];
    if (read_kept((struct task_id){tid, tid}, KEPT_STATUS, text, sizeof text) <= 0)
        return false;
    *status = (struct task_status){
        .pid = (pid_t)labelled_number(text, "\nTgid:", 10),
        .parent = (pid_t)labelled_number(text, "\nPPid:", 10),
        .tracer = (pid_t)labelled_number(text, "\nTracerPid:", 10),
        .sleeps = labelled_number(text, "\nvoluntary_ctxt_switches:", 10),
        .pending_signals =
            (labelled_number(text, "\nSigPnd:", 16) | labelled_number(text, "\nShdPnd:", 16)) &
            ~labelled_number(text, "\nSigBlk:", 16),
        .ignored_signals = labelled_number(text, "\nSigIgn:", 16),
        .caught_signals = labelled_number(text, "\nSigCgt:", 16),
    };
    return true;
}

bool task_may_be_go(const struct task_status *status)
{
    return status->caught_signals >> (SIGURG - 1) & 1;
}

int task_read_wait(struct task_id id, struct task_wait *wait)
{
    char line[256], *at = line;
    ssize_t length = read_kept(id, KEPT_SYSCALL, line, sizeof line);
    if (length <= 0 || *line == 'r')
        return length < 0 ? (int)length : 0;
    long number = strtol(at, &at, 10);
    *wait = (struct task_wait){.system_call = number < 0 ? -1 : (int32_t)number};
    for (size_t i = 0; number >= 0 && i < COUNT_OF(wait->arguments); i++)
        wait->arguments[i] = strtoull(at, &at, 16);
    wait->sp = strtoull(at, &at, 16);
    wait->pc = strtoull(at, &at, 16);
    return wait->pc != 0; /* a thread that has ended shows zeros */
}

size_t task_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    ssize_t length = process_vm_readv(tid, &(struct iovec){bytes, size}, 1,
                                      &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);
    return length < 0 ? 0 : (size_t)length;
}

/* Since Linux 6.12 any thread may ask for a short time slice, with which it preempts others and
 * gets no larger share. Older kernels ignore the field. */
void task_run_promptly(void)
{
    enum { SHORTEST_SLICE_NS = 100000 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .slice_ns = SHORTEST_SLICE_NS};
    prctl(PR_SET_TIMERSLACK, 1); /* or it wakes together with the program's own timers */
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}
