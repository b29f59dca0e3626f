#include "analyzer/cmd/record/running.h"

#include "analyzer/cmd/record/guard.h"
#include "analyzer/cmd/record/named_process.h"
#include "analyzer/profile/save.h"
#include "analyzer/profile/window.h"
#include "analyzer/recording/process_tree.h"
#include "analyzer/target/child.h"
#include "analyzer/target/destination.h"
#include "analyzer/target/watch.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

#include <errno.h>
#include <sys/param.h>

enum { POLL_NS = 100000000 };

struct run {
    const struct running *running;
    char *program;
    uint64_t id;
    struct child_signals signals;
    struct child command;
    struct process_tree tree;
    /* For a window. */
    struct watch watch;
    struct profile *earlier, *later;
};

static bool is_detached(const struct paths *recordings)
{
    struct run_member member;
    for (size_t i = 0; i < recordings->count; i++)
        if (!member_read(&member, recordings->items[i]) ||
            member.header.state != HWP_STATE_DETACHED)
            return false;
    return recordings->count;
}

/* Why there is nothing more to measure, or NULL. Only a sign of that costs a search of /proc. */
static const char *why_over(struct run *run)
{
    const struct sampling *sampling = run->running->sampling;
    if (sampling->is_alone)
        return sampler_oldest_process(sampling->sampler) ? NULL : "has ended";
    struct process_tree *tree = &run->tree;
    uint64_t start;
    if (procfs_start_time(tree->pid, &start) && start == tree->start) {
        if (!is_detached(&tree->live))
            return NULL;
        process_tree_refresh(tree);
        return !tree->live.count || is_detached(&tree->live) ? "was detached" : NULL;
    }
    process_tree_refresh(tree);
    return tree->runs && !tree->filter.no_children ? NULL : "has ended";
}

static void await_end(struct run *run)
{
    const struct running *running = run->running;
    uint64_t deadline_ns =
        running->duration_ns ? clock_now_ns() + running->duration_ns : UINT64_MAX;
    for (uint64_t left_ns; (left_ns = amount_less(deadline_ns, clock_now_ns()));) {
        if (running->argv ? child_has_ended(&run->command, NULL) : run->signals.interrupted)
            return;
        const char *why = running->argv ? NULL : why_over(run);
        if (why) {
            cli_warn("%s (pid %d) %s", run->program, running->pid, why);
            return;
        }
        child_signals_wait(&run->signals, run->command.pid, MIN(left_ns, POLL_NS));
    }
}

static int load(struct run *run, struct profile **profile, struct error *err)
{
    return watch_load(&run->watch, (struct profile_options){.parts = RECORDING_ALL_PARTS}, profile,
                      err);
}

static int open_window(struct run *run, struct error *err)
{
    const struct running *running = run->running;
    AUTO_FREE char *target = memory_asprintf("%d", running->pid);
    struct watch watch;
    if (watch_open(&watch, &target, 1, &running->filter, err) < 0)
        return err->code;
    run->watch = watch;
    watch_mark(&watch);
    return load(run, &run->earlier, err);
}

static int save_window(const struct run *run, struct paths *windows, struct error *err)
{
    const char *unread = run->earlier->unread ?: run->later->unread;
    if (unread)
        return error_set(err, -EIO, "the window is lost, as %s", unread);
    if (!run->later->process_count)
        return error_set(err, -ENODATA, "no process of the target has made a measured call");
    char *path;
    AUTO_CLOSE int fd =
        destination_create(&path, run->running->pattern, run->running->pid, run->program, err);
    if (fd < 0)
        return fd;
    ARRAY_PUSH(windows->items, windows->count, path);
    struct profile *window = profile_window(run->earlier, run->later);
    int code = save_write(fd, path, window, true, err);
    if (window_shortfall(window))
        cli_warn("%s", window_shortfall(window));
    profile_free(window);
    if (code < 0) {
        unlink(path);
        free(windows->items[--windows->count]);
    } else if (!run->running->settings->quiet) {
        cli_warn("the window is saved in %s", named_process_short_path(path));
    }
    return code;
}

static void announce(const struct running *running, const char *what)
{
    if (running->duration_ns)
        cli_warn("%s, for %s", what, number_duration((double)running->duration_ns).text);
    else if (running->argv)
        cli_warn("%s, until '%s' ends", what, running->argv[0]);
    else
        cli_warn("%s, until Ctrl-C", what);
}

/* While the guard holds the target. On success a command may still be running. */
static int measure(struct run *run, const struct guard_news *news, struct error *err)
{
    const struct running *running = run->running;
    struct error ignored;
    if (!running->sampling->is_alone)
        process_tree_open(&run->tree, running->pid, &running->filter, &ignored);
    if (automatic_prepare(running->sampling->automatic, running->pattern, news->is_window, err) <
            0 ||
        sampling_start(running->sampling, running->pid, run->id, err) < 0)
        return err->code;
    if (news->is_window && open_window(run, err) < 0)
        return err->code;
    if (!running->settings->quiet)
        announce(running, news->text);
    if (running->argv && child_start(&run->command, &run->signals, err) < 0) {
        run->command.pid = 0;
        return err->code;
    }
    await_end(run);
    sampling_end(running->sampling);
    return news->is_window ? load(run, &run->later, err) : 0;
}

/* One that outlasts the duration has not failed. */
static void end_command(struct run *run)
{
    struct child *command = &run->command;
    bool is_cut_short = !child_has_ended(command, NULL) && kill(command->pid, SIGTERM) == 0;
    while (!child_has_ended(command, NULL))
        child_signals_wait(&run->signals, command->pid, UINT64_MAX);
    child_reap(command);
    if (is_cut_short)
        command->status = command->signal = 0;
}

static void run_free(struct run *run)
{
    process_tree_close(&run->tree);
    if (run->watch.trees)
        watch_close(&run->watch);
    profile_free(run->earlier);
    profile_free(run->later);
    free(run->program);
}

bool running_record(const struct running *running, struct launch_result *result,
                    struct paths *windows)
{
    struct error err;
    *result = (struct launch_result){.status = EXIT_BAD_INPUT};
    if (destination_draw_run(&result->run_id, &err) < 0)
        return !cli_fail(&err);
    struct run run = {running, named_process_program(running->pid), result->run_id,
                      .command.argv = running->argv};
    struct guard guard = {0};
    bool is_guarded = !running->sampling->is_alone;
    if (!is_guarded)
        snprintf(guard.news.text, sizeof guard.news.text, "%s (pid %d): sampling at %u Hz",
                 run.program, running->pid, running->sampling->options.hz);
    child_signals_block(&run.signals);
    bool is_measured = !is_guarded || guard_start(&guard, running, result->run_id);
    if (is_measured) {
        int code = measure(&run, &guard.news, &err);
        sampling_end(running->sampling);
        if (is_guarded && running->sampling->sampler) /* the injector needs every thread */
            sampler_hold(running->sampling->sampler, true);
        bool is_restored = !is_guarded || guard_finish(&guard, running);
        if (code == 0 && guard.news.is_window)
            code = save_window(&run, windows, &err);
        if (run.command.pid)
            end_command(&run);
        bool has_window = code == 0 && guard.news.is_window;
        is_measured = code == 0 || !cli_fail(&err);
        is_measured &= sampling_finish(running->sampling,
                                       has_window ? windows->items[windows->count - 1] : NULL);
        result->status = run.command.status ?: is_measured && is_restored ? 0 : EXIT_BAD_INPUT;
        result->signal = run.command.signal;
        result->run_id = guard.news.is_window ? 0 : result->run_id;
    }
    child_signals_restore(&run.signals);
    result->interrupted = run.signals.interrupted;
    run_free(&run);
    return is_measured;
}
