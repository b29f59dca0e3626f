/* Stands for hwprof's sampler on a busy machine: it holds the thread argv[1] for milliseconds at a
 * time, and lets go of it for a moment only. It prints a line once it has begun. */
#include "common/control/tracer_name.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    pid_t tid = (pid_t)strtol(argv[1], NULL, 10);
    prctl(PR_SET_NAME, TRACER_THREAD_NAME);
    prctl(PR_SET_TIMERSLACK, 1);
    for (unsigned long holds = 0;; usleep(20)) {
        if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0)
            continue;
        if (!holds++)
            dprintf(STDOUT_FILENO, "holding\n");
        usleep(2000);
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        waitpid(tid, NULL, __WALL);
        ptrace(PTRACE_DETACH, tid, 0, 0);
    }
}
