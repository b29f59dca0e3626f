#include "analyzer/sample/tracer_parent.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define KILLED_SIGNAL (SIGRTMAX - 3)

/* Reading memory needs the same right as tracing, and stops nothing. */
bool tracer_parent_may_delegate(pid_t pid)
{
    int ends[2];
    if (pipe(ends) < 0)
        return false;
    char byte = 0;
    pid_t child = fork();
    if (child == 0) {
        process_vm_readv(pid, &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0);
        _exit(errno == EFAULT && write(ends[1], &byte, 1) < 0);
    }
    close(ends[1]);
    bool may = read(ends[0], &byte, 1) == 1; /* there is no exit status if SIGCHLD is ignored */
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return may;
}

static void take_default_action(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

_Noreturn static void follow(pid_t child, const sigset_t *all)
{
    for (;;) {
        siginfo_t info;
        int status, number = sigwaitinfo(all, &info);
        /* The terminal signals the whole group, but tells only the session's leader of a hangup. */
        if (number > 0 && number != SIGCHLD &&
            (info.si_code != SI_KERNEL || (number == SIGHUP && getsid(0) == getpid())))
            kill(child, number);
        if (waitpid(child, &status, WNOHANG | WUNTRACED) != child)
            continue;
        if (WIFEXITED(status))
            _exit(WEXITSTATUS(status));
        take_default_action(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
    }
}

void tracer_parent_stand_in(void (*on_killed)(int signal))
{
    sigset_t all, before;
    struct sigaction on_child;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    fflush(NULL);
    pid_t parent = getpid(), child = fork();
    if (child > 0)
        follow(child, &all);
    if (child == 0) {
        signal(KILLED_SIGNAL, on_killed);
        prctl(PR_SET_PDEATHSIG, KILLED_SIGNAL);
        if (getppid() != parent)
            raise(KILLED_SIGNAL);
    }
    sigaction(SIGCHLD, &on_child, NULL);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
