#include "common/control/window.h"

#include "common/control/ticks.h"
#include "common/util/proc_stat.h"
#include "common/util/task_times.h"
#include "common/util/util.h"
#include "common/util/wait_rules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

struct task_file {
    char text[8192];
};

uint64_t window_now(const struct hwp_header *header)
{
    if (header->clock == HWP_CLOCK_CPU)
        return ticks_of_cpu();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool task_read(const char *task, const char *name, struct task_file *file)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", task, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, file->text, sizeof file->text - 1);
    file->text[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

static bool number_after(const char *text, const char *label, uint64_t *number)
{
    const char *found = strstr(text, label);
    *number = found ? strtoull(found + strlen(label), NULL, 10) : 0;
    return found;
}

static bool read_switches(const char *task, uint64_t *switches)
{
    struct task_file file;
    uint64_t voluntary, forced;
    if (!task_read(task, "status", &file) ||
        !number_after(file.text, "\nvoluntary_ctxt_switches:", &voluntary) ||
        !number_after(file.text, "\nnonvoluntary_ctxt_switches:", &forced))
        return false;
    *switches = voluntary + forced;
    return true;
}

/* `cpu_ns` is 0 if they cannot be read. */
static struct task_times read_times(const char *task)
{
    struct task_file file;
    task_read(task, "schedstat", &file);
    return task_times_parse(file.text);
}

/* What a thread has blocked for since its own last reading. Each system call that the probe knows
 * ends with a reading if it has blocked, so that is the one that it is in, if any. */
static enum hwp_wait_kind read_wait_kind(const struct hwp_thread *thread, const char *task)
{
    uint64_t waiting =
        __atomic_load_n(&thread->software_counters[HWP_COUNTER_WAITING], __ATOMIC_RELAXED);
    if (!(waiting & HWP_WAITING_BY_DESCRIPTOR))
        return waiting & HWP_WAITING ? waiting & HWP_WAITING_KIND_MASK : HWP_WAIT_OTHER;
    char path[128];
    snprintf(path, sizeof path, "%s/fd/%" PRIu64, task, waiting >> HWP_WAITING_DESCRIPTOR_SHIFT);
    struct stat status;
    return stat(path, &status) ? HWP_WAIT_OTHER : wait_kind_of_mode(status.st_mode);
}

static uint64_t faults_of(const char *stat, unsigned kinds)
{
    enum { MINOR_FIELD = 10, MAJOR_FIELD = 12 };
    return (kinds & HWP_FAULTS_MINOR ? proc_stat_number(stat, MINOR_FIELD) : 0) +
           (kinds & HWP_FAULTS_MAJOR ? proc_stat_number(stat, MAJOR_FIELD) : 0);
}

bool window_observe(const struct hwp_header *header, const struct hwp_thread *thread, int pid,
                    struct hwp_reading *reading)
{
    char task[96];
    if ((uint32_t)pid == header->pid)
        snprintf(task, sizeof task, "/proc/%d/task/%" PRIu32, pid, thread->tid);
    else /* in another pid namespace, whose own /proc knows its thread ids */
        snprintf(task, sizeof task, "/proc/%d/root/proc/%" PRIu32 "/task/%" PRIu32, pid,
                 header->pid, thread->tid);
    return window_observe_task(header, thread, task, reading);
}

bool window_observe_task(const struct hwp_header *header, const struct hwp_thread *thread,
                         const char *task, struct hwp_reading *reading)
{
    struct task_file stat; /* only read if need be, since a detach waits for this */
    stat.text[0] = '\0';
    bool is_there = false;
    *reading = (struct hwp_reading){.valid = 1, .raw[0] = window_now(header)};
    struct task_times times = {0};
    enum hwp_wait_kind wait = HWP_WAIT_KINDS;
    for (uint32_t e = 1; e < window_event_count(header); e++) {
        const struct hwp_event *event = &header->events[e];
        if (event->source == HWP_SOURCE_CPU)
            times = read_times(task); /* it comes before the waits */
        if (event->source == HWP_SOURCE_WAIT && wait == HWP_WAIT_KINDS)
            wait = read_wait_kind(thread, task);
        uint64_t *raw = &reading->raw[e];
        bool valid = true;
        if (event->source == HWP_SOURCE_CPU && times.cpu_ns)
            *raw = reading->raw[0] - ticks_from_ns(header, times.cpu_ns);
        else if (event->source == HWP_SOURCE_WAIT && times.cpu_ns)
            *raw = event->detail == HWP_WAIT_RUN_QUEUE ? 1 + ticks_from_ns(header, times.queue_ns)
                                                       : event->detail == wait;
        else if (event->source == HWP_SOURCE_SWITCHES)
            valid = read_switches(task, raw);
        else if (event->source == HWP_SOURCE_FAULTS &&
                 (*stat.text || task_read(task, "stat", &stat)))
            *raw = faults_of(stat.text, event->detail);
        else if (event->source == HWP_SOURCE_SOFTWARE_COUNTER &&
                 event->detail < HWP_SOFTWARE_COUNTERS)
            *raw = thread->software_counters[event->detail % HWP_SOFTWARE_COUNTERS];
        else
            valid = false;
        reading->valid |= (uint64_t)valid << e;
        is_there |= valid && event->source != HWP_SOURCE_SOFTWARE_COUNTER;
    }
    return is_there || task_read(task, "stat", &stat);
}
