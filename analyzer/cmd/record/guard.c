#include "analyzer/cmd/record/guard.h"

#include "analyzer/cmd/record/inlined_names.h"
#include "analyzer/cmd/record/named_process.h"
#include "analyzer/recording/process_tree.h"
#include "analyzer/target/commands.h"
#include "analyzer/target/undo.h"
#include "common/util/util.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Fails with -ENOENT for a target that is not measured. */
static int check_measured(const struct running *running, struct error *err)
{
    struct process_tree tree;
    int code = process_tree_open(&tree, running->pid, &running->filter, err);
    code = code < 0 ? code : tree.runs ? 0 : -ENOENT;
    process_tree_close(&tree);
    return code;
}

bool guard_finds_measured(const struct running *running)
{
    struct error ignored;
    return check_measured(running, &ignored) == 0;
}

/* Counts the live processes that have a recording, and those of them that are paused. */
static size_t count_live(const struct running *running, size_t *paused)
{
    struct process_tree tree;
    struct error ignored;
    process_tree_open(&tree, running->pid, &running->filter, &ignored);
    struct run_member member;
    *paused = 0;
    for (size_t i = 0; i < tree.live.count; i++)
        *paused +=
            member_read(&member, tree.live.items[i]) && member.header.control & HWP_CONTROL_PAUSED;
    size_t count = tree.live.count;
    process_tree_close(&tree);
    return count;
}

static bool give_command(const struct running *running, enum window_command command)
{
    AUTO_FREE char *target = memory_asprintf("%d", running->pid);
    struct command_result result = commands_give(target, &running->filter, command);
    bool is_done = true;
    for (size_t i = 0; i < result.failure_count; i++)
        if (result.failures[i].code != -ESRCH) /* it has ended */
            is_done = !cli_fail(&result.failures[i]);
    commands_free(&result);
    return is_done;
}

static struct guard_news describe(const struct running *running,
                                  const struct injector_result *attach, bool is_window, size_t live)
{
    struct guard_news news = {.is_window = is_window};
    AUTO_FREE char *label = is_window ? named_process_label(running->pid, live)
                                      : named_process_label_all(attach, running->pid);
    AUTO_FREE char *functions = named_process_functions(attach);
    if (running->sampling->automatic)
        memory_append(&functions, " and ", "the functions that samples point to");
    if (!is_window && run_settings_wants_heap(running->settings))
        memory_append(&functions, " and ", "the heap");
    AUTO_FREE char *recording = named_process_recording(attach);
    if (is_window)
        snprintf(news.text, sizeof news.text, "%s: taking a window%s%s%s", label,
                 functions ? " with " : "", functions ?: "", functions ? " added" : "");
    else
        snprintf(news.text, sizeof news.text, "%s: measuring %s%s%s%s", label,
                 functions ?: "no function", recording ? " into " : "", recording ?: "",
                 recording && attach->count > 1 ? " and a file for each child" : "");
    return news;
}

static void await_release(int socket, struct guard_news news)
{
    send(socket, &news, sizeof news, MSG_NOSIGNAL);
    while (read(socket, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
}

/* A target that is paused is started for the window. */
static bool hold(const struct running *running, const struct injector_result *attach,
                 bool is_window, int socket)
{
    const struct run_settings *run = running->settings;
    size_t paused = 0, live = is_window ? count_live(running, &paused) : 0;
    bool starts = paused && paused == live && !run->paused;
    if (is_window)
        run_settings_warn_unused(run, false);
    if (!starts || give_command(running, WINDOW_START))
        await_release(socket, describe(running, attach, is_window, live));
    return !starts || give_command(running, WINDOW_STOP);
}

/* Returns whether the target is as it was. */
static bool serve(const struct running *running, uint64_t run_id, int socket)
{
    const struct run_settings *run = running->settings;
    struct injector_result attach = {0};
    struct error err;
    int code = check_measured(running, &err);
    bool needs_core = run_settings_wants_heap(run) || running->sampling->automatic;
    if (run_settings_select_nothing(run) && (code == 0 || !needs_core)) {
        if (code == -ENOENT)
            cli_usage_error("process %d is not measured yet, so name the functions with -f; "
                            "'hwprof list %d' shows what there is",
                            running->pid, running->pid);
        else if (code < 0)
            cli_fail(&err);
        return code < 0 || hold(running, &attach, true, socket);
    }
    const struct injector_request request = {
        INJECTOR_ATTACH,  running->pid, running->filter,  run->selectors ?: "",
        run->environment, run_id,       running->pattern,
    };
    struct undo undo = undo_begin(running->pid, run_id);
    bool is_attached = injector_run(&request, &attach);
    inlined_names_print_messages(attach.messages, running->sampling->inlined);
    bool is_window = code == 0 || !injector_count(&attach, INJECTOR_ATTACHED);
    bool is_restored = !is_attached || hold(running, &attach, is_window, socket);
    is_restored &= undo_attach(&undo, &attach, stderr);
    injector_free(&attach);
    return is_restored;
}

_Noreturn static void become_guard(const struct running *running, uint64_t run_id, int socket)
{
    setsid();
    prctl(PR_SET_NAME, "hwprof-guard");
    signal(SIGPIPE, SIG_IGN);
    _exit(!serve(running, run_id, socket));
}

bool guard_start(struct guard *guard, const struct running *running, uint64_t run_id)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return !cli_error("cannot make a socket: %s", strerror(errno));
    fflush(NULL);
    *guard = (struct guard){fork(), .socket = ends[0]};
    if (guard->pid == 0) {
        close(ends[0]);
        become_guard(running, run_id, ends[1]);
    }
    int cause = errno;
    close(ends[1]);
    if (guard->pid < 0) {
        close(ends[0]);
        return !cli_error("cannot start a process: %s", strerror(cause));
    }
    bool is_ready = read(guard->socket, &guard->news, sizeof guard->news) == sizeof guard->news;
    if (!is_ready)
        guard_finish(guard, running);
    return is_ready;
}

bool guard_finish(struct guard *guard, const struct running *running)
{
    close(guard->socket);
    int status = 0;
    waitpid(guard->pid, &status, 0);
    if (status)
        cli_warn("process %d may still be measured; 'hwprof detach %d' restores it", running->pid,
                 running->pid);
    return !status;
}
