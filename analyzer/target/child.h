/* child: a command that hwprof runs in the foreground, and passes its own signals on to. */
#pragma once
#include "common/util/error.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* While they are blocked, signals reach hwprof only through child_signals_wait. */
struct child_signals {
    bool interrupted; /* hwprof has been told to stop */
    sigset_t awaited;
    /* As they were before, which is what a child inherits. */
    sigset_t mask;
    struct sigaction on_child;
};

void child_signals_block(struct child_signals *signals);

/* Waits for one signal, and passes it on to `child` unless that is 0. UINT64_MAX is no timeout. */
void child_signals_wait(struct child_signals *signals, pid_t child, uint64_t timeout_ns);

/* Takes those that are pending first, so that a late one does not cost the report. */
void child_signals_restore(struct child_signals *signals);

struct child {
    char *const *argv;   /* sought on PATH; ends with NULL */
    bool discard_output; /* standard input and output are /dev/null */
    /* Both may be NULL. The first runs in the child. The second then runs in hwprof, whose
     * descendants may trace the child; if it fails, the command is not executed. */
    void (*prepare)(const void *context);
    int (*before_exec)(const void *context, pid_t pid, struct error *err);
    const void *context;

    pid_t pid;
    int status; /* as a shell gives it: the exit code, or 128 + the signal */
    int signal; /* that ended the command, or 0 */
};

/* On failure nothing is left to reap, and `status` is 126 or 127 where a shell would give that. */
int child_start(struct child *child, const struct child_signals *signals, struct error *err);

/* Leaves it a zombie. `was_killed` may be NULL. */
bool child_has_ended(const struct child *child, bool *was_killed);

/* Waits for its end, and sets `status` and `signal`. */
void child_reap(struct child *child);

/* Sends SIGTERM to an unreaped child and to its descendants, which a shell would leave running. */
void child_end_tree(pid_t pid);
