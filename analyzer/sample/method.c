#include "analyzer/sample/method.h"

#include "analyzer/sample/perf_rings.h"
#include "analyzer/sample/sampler.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int method_find_event(struct event_spec *event, const char *name, struct error *err)
{
    if (!name || !*name)
        return 0;
    struct event_list list;
    events_parse(&list, name, text_ignore, NULL);
    if (list.count > 2)
        return error_set(err, -EINVAL,
                         "samples follow one event, and '%s' names %zu; name functions with -f to "
                         "count several",
                         name, list.count - 1);
    *event = list.specs[list.count - 1];
    if (list.count == 1 || !strcmp(event->name, "cpu-time-ns") ||
        !strcmp(event->name, "cpu-clock") || !strcmp(event->name, "task-clock"))
        return 0;
    if (*event->reason)
        return error_set(err, -EINVAL, "cannot sample '%s': %s%s%s", name, event->reason,
                         *event->remedy ? "; " : "", event->remedy);
    static const struct {
        const char *name;
        uint64_t config;
    } software[] = {
        {"page-faults", PERF_COUNT_SW_PAGE_FAULTS},
        {"minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN},
        {"major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
        {"context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES},
    };
    for (size_t i = 0; event->source != HWP_SOURCE_PERF && i < COUNT_OF(software); i++) {
        if (strcmp(event->name, software[i].name) != 0)
            continue;
        event->source = HWP_SOURCE_PERF;
        event->type = PERF_TYPE_SOFTWARE;
        event->config = software[i].config;
        event->kernel_only = event->config == PERF_COUNT_SW_CONTEXT_SWITCHES;
    }
    if (event->source != HWP_SOURCE_PERF)
        return error_set(
            err, -EINVAL,
            "'%s' can be counted for each call, but not sampled; name functions with -f", name);
    return 1;
}

int method_refuse_event(const char *name, int code, struct error *err)
{
    const char *why =
        code == -EACCES || code == -EPERM || code == -ENOSYS
            ? "perf events are denied for it here, which 'hwprof doctor' explains"
        : code == -ENOENT || code == -EOPNOTSUPP || code == -ENODEV
            ? "this machine has no counter that can sample it, as is usual in a virtual machine"
        : code == -EINVAL
            ? "the kernel refuses it, or a rate above kernel.perf_event_max_sample_rate"
        : code == -ENOMEM ? "the limit on locked memory leaves no room; raise 'ulimit -l'"
        : code == -EMFILE
            ? "there are too many threads for the limit on open files; raise 'ulimit -Hn'"
            : strerror(-code);
    return error_set(err, code, "cannot sample '%s': %s; without an event, time is sampled", name,
                     why);
}

int method_refuse_process(int pid, int code, struct error *err)
{
    if (code == -ENOENT || code == -ESRCH)
        return error_set(err, -ESRCH, "process %d has ended", pid);
    if (code != -EPERM && code != -EACCES)
        return error_set(err, code, "cannot sample process %d: %s", pid, strerror(-code));
    AUTO_FCLOSE FILE *yama = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    int scope = yama ? fgetc(yama) - '0' : 0;
    return error_set(
        err, code, "cannot sample process %d: neither perf events nor ptrace are %s", pid,
        !geteuid()  ? "permitted on it; in a container, add --cap-add=SYS_PTRACE"
        : scope > 0 ? "permitted on it, as it is another user's or kernel.yama.ptrace_scope "
                      "forbids it; run hwprof with sudo, or start it under hwprof record"
                    : "permitted on it, as it is another user's or has changed its "
                      "privileges; run hwprof with sudo");
}

const char *method_remark(int perf_code)
{
    if (perf_code == -ENOMEM)
        return "Samples were taken by ptrace, which costs more, as the limit on locked memory left "
               "no room for perf's buffers; raise 'ulimit -l' or kernel.perf_event_mlock_kb";
    if (perf_code == -EMFILE)
        return "Samples were taken by ptrace, which costs more, as perf needs a descriptor for "
               "each thread and CPU; raise 'ulimit -Hn'";
    return NULL;
}

static bool may_trace_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        pause();
        _exit(0);
    }
    if (child < 0)
        return false;
    bool may = ptrace(PTRACE_SEIZE, child, 0, 0) == 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return may;
}

enum sampling_method method_probe(void)
{
    struct perf_rings rings;
    bool has_perf = perf_rings_open(&rings, NULL, SAMPLER_DEFAULT_HZ) == 0;
    bool is_user_only = rings.attr.exclude_kernel;
    perf_rings_close(&rings);
    if (has_perf)
        return is_user_only ? SAMPLING_PERF_USER : SAMPLING_PERF;
    return may_trace_child() ? SAMPLING_PTRACE : SAMPLING_NONE;
}
