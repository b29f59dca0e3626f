#include "analyzer/cmd/record/daemons.h"

#include "analyzer/cmd/options.h"
#include "common/util/util.h"

#include <signal.h>

enum { NAP_NS = 50000000 };

static bool find_oldest(struct run_set set, struct procfs_process *oldest)
{
    uint64_t own_start;
    size_t count;
    procfs_start_time(getpid(), &own_start);
    AUTO_FREE struct procfs_process *processes = process_run_list(set, own_start, &count);
    if (count)
        *oldest = processes[0];
    return count;
}

static bool is_running(const struct procfs_process *process)
{
    uint64_t start;
    return procfs_start_time(process->pid, &start) && start == process->start;
}

static bool find_sampled(struct sampler *sampler, struct procfs_process *oldest)
{
    for (int pid; (pid = sampler_oldest_process(sampler));)
        if (procfs_read(pid, oldest))
            return true;
    return false;
}

void daemons_announce_unsampled(struct sampler *sampler)
{
    struct procfs_process daemon;
    if (find_sampled(sampler, &daemon))
        cli_warn("%s (pid %d) runs on in the background, and is no longer sampled: 'hwprof record "
                 "-p %d' samples it, and 'hwprof record --wait' would have waited for its end",
                 daemon.name, daemon.pid, daemon.pid);
}

bool daemons_wait(uint64_t run_id, struct sampler *sampler)
{
    sigset_t stopping, before;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGHUP);
    sigaddset(&stopping, SIGQUIT);
    sigprocmask(SIG_BLOCK, &stopping, &before);
    const struct run_set set = {&run_id, 1};
    bool is_interrupted = false;
    struct procfs_process daemon;
    for (bool is_first = true;
         !is_interrupted && (sampler ? find_sampled(sampler, &daemon) : find_oldest(set, &daemon));
         is_first = false) {
        if (is_first)
            cli_warn("waiting for %s (pid %d) to end; Ctrl-C reports now, and leaves it running",
                     daemon.name, daemon.pid);
        while (!is_interrupted && is_running(&daemon))
            is_interrupted = sigtimedwait(&stopping, NULL, &(struct timespec){0, NAP_NS}) > 0;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return !is_interrupted;
}

bool daemons_announce(struct run_set runs, bool has_waited)
{
    struct procfs_process daemon;
    if (!find_oldest(runs, &daemon))
        return false;
    cli_warn("%s (pid %d) runs on in the background, and is still recorded: 'hwprof report %d' "
             "shows it at any time%s",
             daemon.name, daemon.pid, daemon.pid,
             has_waited ? "" : ", and 'hwprof record --wait' would have waited for its end");
    return true;
}
