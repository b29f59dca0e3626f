/* What the cases share whose signal handler forks. */
#pragma once
#include "../../acceptance/cases/support/case.h"

#include <sys/wait.h>

static volatile int is_child, failures;

/* Returns in both processes; in the parent, once the child has ended. */
static inline void fork_and_wait(void)
{
    int status = 0;
    pid_t child = fork();
    is_child = !child;
    if (child)
        waitpid(child, &status, 0);
    failures += status != 0;
}
