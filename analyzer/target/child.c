#include "analyzer/target/child.h"

#include "analyzer/util/clock.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { STATUS_FAILED = 2, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128 };

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* Under nohup, a hangup stops nothing. */
static bool is_stopping(int signal)
{
    struct sigaction action;
    if (signal == SIGHUP && sigaction(signal, NULL, &action) == 0)
        return action.sa_handler != SIG_IGN;
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        if (signal == stopping_signals[i])
            return true;
    return false;
}

void child_signals_block(struct child_signals *signals)
{
    *signals = (struct child_signals){0};
    sigemptyset(&signals->awaited);
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        sigaddset(&signals->awaited, stopping_signals[i]);
    sigaddset(&signals->awaited, SIGUSR1);
    sigaddset(&signals->awaited, SIGUSR2);
    sigaddset(&signals->awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals->awaited, &signals->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP},
              &signals->on_child);
}

/* The terminal signals its whole process group, but tells only the session's leader of a hangup. */
static bool has_reached_command(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

void child_signals_wait(struct child_signals *signals, pid_t child, uint64_t timeout_ns)
{
    siginfo_t info;
    const struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND),
                                     (long)(timeout_ns % NS_PER_SECOND)};
    int signal = sigtimedwait(&signals->awaited, &info, timeout_ns == UINT64_MAX ? NULL : &timeout);
    signals->interrupted |= is_stopping(signal);
    if (child && signal > 0 && signal != SIGCHLD && !has_reached_command(&info) &&
        info.si_pid != child)
        kill(child, signal);
}

static void put_back(const struct child_signals *signals)
{
    sigaction(SIGCHLD, &signals->on_child, NULL);
    sigprocmask(SIG_SETMASK, &signals->mask, NULL);
}

void child_signals_restore(struct child_signals *signals)
{
    for (int signal; (signal = sigtimedwait(&signals->awaited, NULL, &(struct timespec){0})) > 0;)
        signals->interrupted |= is_stopping(signal);
    put_back(signals);
}

/* The two take turns on a socket. With `before_exec`, the child sends a byte when it is ready, and
 * gets one if it is to go on. Then its exec closes the socket, or it sends the errno. */
_Noreturn static void become_command(const struct child *child, const struct child_signals *signals,
                                     int parent)
{
    if (child->prepare)
        child->prepare(child->context);
    int null = child->discard_output ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
    }
    char byte = 0;
    if (child->before_exec) {
        prctl(PR_SET_PTRACER, getppid());
        if (write(parent, &byte, 1) != 1 || read(parent, &byte, 1) != 1)
            _exit(STATUS_FAILED);
    }
    put_back(signals);
    execvp(child->argv[0], child->argv);
    int cause = errno;
    _exit(write(parent, &cause, sizeof cause) < 0 ? STATUS_FAILED : STATUS_CANNOT_RUN);
}

static int refuse_command(struct child *child, int cause, struct error *err)
{
    const char *program = child->argv[0];
    child->status = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    bool exists = access(program, F_OK) == 0, has_slash = strchr(program, '/');
    if (cause == ENOENT && exists && !has_slash)
        return error_set(err, -cause, "cannot run '%s': it is not on PATH; did you mean './%s'?",
                         program, program);
    if (cause == ENOENT && exists)
        return error_set(err, -cause,
                         "cannot run '%s': its interpreter is missing; check its first line, and "
                         "that it does not end in CRLF",
                         program);
    if (cause == ENOENT && strchr(program, ' '))
        return error_set(err, -cause,
                         "cannot run '%s': no such command; give its arguments as separate words, "
                         "without quotes around them all",
                         program);
    return error_set(err, -cause, "cannot run '%s': %s", program,
                     cause == ENOENT && !has_slash ? "command not found" : strerror(cause));
}

static int await_exec(struct child *child, int socket, struct error *err)
{
    char byte;
    if (child->before_exec && read(socket, &byte, 1) == 1) {
        if (child->before_exec(child->context, child->pid, err) < 0)
            return error_prefix(err, "cannot profile '%s'", child->argv[0]);
        send(socket, &byte, 1, MSG_NOSIGNAL);
    }
    int cause;
    return read(socket, &cause, sizeof cause) == sizeof cause ? refuse_command(child, cause, err)
                                                              : 0;
}

int child_start(struct child *child, const struct child_signals *signals, struct error *err)
{
    child->status = STATUS_FAILED;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set_errno(err, "cannot run '%s'", child->argv[0]);
    fflush(NULL);
    child->pid = fork();
    if (child->pid == 0) {
        close(ends[0]);
        become_command(child, signals, ends[1]);
    }
    int cause = errno;
    close(ends[1]);
    int code = child->pid < 0 ? refuse_command(child, cause, err) : await_exec(child, ends[0], err);
    close(ends[0]);
    if (code < 0 && child->pid > 0)
        waitpid(child->pid, NULL, 0);
    return code;
}

bool child_has_ended(const struct child *child, bool *was_killed)
{
    siginfo_t info = {0};
    int code = waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    bool has_ended = info.si_pid && info.si_code != CLD_TRAPPED; /* by the sampler */
    if (was_killed)
        *was_killed = has_ended && info.si_code != CLD_EXITED;
    return code < 0 || has_ended;
}

void child_reap(struct child *child)
{
    int status = 0;
    waitpid(child->pid, &status, 0);
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->status = child->signal ? STATUS_SIGNAL + child->signal : WEXITSTATUS(status);
}

void child_end_tree(pid_t pid)
{
    size_t count, found;
    AUTO_FREE struct procfs_process *processes = procfs_list(&count);
    AUTO_FREE struct procfs_process *descendants =
        procfs_descendants(processes, count, pid, &found);
    kill(pid, SIGTERM);
    for (size_t i = 0; i < found; i++)
        kill(descendants[i].pid, SIGTERM);
}
