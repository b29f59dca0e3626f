#include "analyzer/sample/search.h"

#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MOST_NEW_IDS = 512 };

static bool belongs(const struct search *search, pid_t pid, pid_t parent)
{
    const struct tasks *tasks = search->tasks;
    if (pid == getpid() || pid == search->tracer || tasks->filter.no_children)
        return false;
    return tasks_process(tasks, parent) || (search->adopts_orphans && parent == getpid());
}

/* By CLOCK_BOOTTIME. The kernel gives the start only in ticks. */
static uint64_t latest_start_ns(const struct task_stat *stat)
{
    return (stat->start + 1) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t least_age_ns(const struct task_stat *stat, const struct task_times *times)
{
    uint64_t age_ns = amount_less(clock_read_ns(CLOCK_BOOTTIME), latest_start_ns(stat));
    return MAX(age_ns, times->cpu_ns + times->queue_ns);
}

static bool add_thread(struct search *search, struct task_id id)
{
    struct tasks *tasks = search->tasks;
    struct task_stat stat;
    if (tasks_thread(tasks, id.tid) || !task_read_stat(id, &stat) || stat.is_exiting)
        return false;
    /* With perf, a task that only the search finds may have been counted before it was lost. */
    bool is_new = search->has_begun && !tasks->hears_of_mappings &&
                  latest_start_ns(&stat) >= search->began_ns;
    struct process *process = tasks_process(tasks, id.pid);
    if (process && id.tid == id.pid)
        is_new = false; /* another thread has taken the id by exec */
    if (!process) {
        struct task_stat leader;
        if (!task_read_stat((struct task_id){id.pid, id.pid}, &leader) ||
            leader.start < search->root_start) /* an orphan of an earlier run */
            return false;
        process = tasks_add_process(tasks, id.pid, &leader, is_new);
    }
    struct task_times times = {0};
    task_read_times(id, &times);
    uint64_t start_ns = is_new ? clock_now_ns() - least_age_ns(&stat, &times) : 0;
    struct thread *thread = tasks_add_thread(tasks, process, id.tid, stat.name, start_ns);
    if (search->found)
        search->found(search->context, thread);
    return true;
}

static size_t add_threads(struct search *search, pid_t pid)
{
    AUTO_FREE char *path = memory_asprintf("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    size_t added = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        added += tid > 0 && add_thread(search, (struct task_id){pid, tid});
    }
    closedir(folder);
    return added;
}

static pid_t read_latest_id(void)
{
    char line[128] = "";
    AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    const char *last = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

/* The root and the injector are reaped by those who started them. */
static void reap_orphans(const struct search *search)
{
    char list[4096], *at = list;
    task_read((struct task_id){getpid(), getpid()}, "children", list, sizeof list);
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0 && *at == ' ';) {
        struct task_stat stat;
        if (pid != search->tasks->root && pid != search->tracer &&
            !tasks_thread(search->tasks, pid) &&
            task_read_stat((struct task_id){pid, pid}, &stat) && stat.state == 'Z' &&
            strcmp(stat.name, "hwprof-injector") != 0)
            waitpid(pid, NULL, WNOHANG);
    }
}

/* An id is given out a moment before its task shows, so the newest ids are tried twice. */
void search_quickly(struct search *search)
{
    pid_t latest = read_latest_id(), from = search->checked_id;
    if (latest < from || latest - from > MOST_NEW_IDS)
        from = latest > MOST_NEW_IDS ? latest - MOST_NEW_IDS : 0;
    for (pid_t tid = from + 1; tid <= latest; tid++) {
        struct task_status status;
        if (!tasks_thread(search->tasks, tid) && task_read_status(tid, &status) &&
            (tasks_process(search->tasks, status.pid) ||
             belongs(search, status.pid, status.parent)))
            add_thread(search, (struct task_id){status.pid, tid});
    }
    search->checked_id = search->latest_id;
    search->latest_id = latest;
    if (search->adopts_orphans)
        reap_orphans(search);
}

/* perf's record of a thread's end may have been lost. */
static void end_vanished(struct tasks *tasks)
{
    struct thread *thread, *next;
    HASH_ITER(hh, tasks->threads, thread, next)
    {
        /* Its record may also be on its way, so it gets until the next search. */
        if (thread->has_events && kill(thread->id.tid, 0) < 0 && !tasks_read_times(thread)) {
            if (thread->has_vanished)
                tasks_end_thread(tasks, thread, 0);
            else
                thread->has_vanished = true;
        }
    }
}

size_t search_fully(struct search *search)
{
    struct tasks *tasks = search->tasks;
    if (!search->has_begun) {
        search->checked_id = search->latest_id = read_latest_id();
        search->began_ns = clock_read_ns(CLOCK_BOOTTIME);
    }
    end_vanished(tasks);
    size_t count, added = 0;
    AUTO_FREE struct procfs_process *all = procfs_list(&count);
    for (size_t i = 0; i < count; i++)
        if (tasks_process(tasks, all[i].pid) || belongs(search, all[i].pid, all[i].parent) ||
            (all[i].pid == tasks->root && all[i].start == search->root_start))
            added += add_threads(search, all[i].pid);
    return added;
}

void search_adopt_orphans(struct search *search, bool adopts)
{
    if (search->adopts_orphans != adopts)
        prctl(PR_SET_CHILD_SUBREAPER, adopts);
    search->adopts_orphans = adopts;
}
