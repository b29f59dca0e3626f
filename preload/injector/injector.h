/* injector: the program that changes a running process from outside, by ptrace.
 *
 * `hwprof attach`, `detach` and `record` run it, and so does the monitor for a host that executes a
 * static program. It maps the core into a process that lacks it, with no help from the process's
 * loader or libc, and has a short-lived thread there do the work; see common/control/agent.h.
 *
 *     attach.c, detach.c, at_exec.c   the three commands; family.c finds a process's descendants
 *     inject.c, start.c, change.c     maps the core, starts its session, and changes the selection
 *     standstill.c, switch.c          stops all threads in safe places, and writes the patches
 *     stack.c, call_frames.c          unwinds a stopped thread
 *     agent.c, borrow.c               runs a job in a new thread, or a call in one of the host's
 *     stop.c, tracee.c, process.c     ptrace and /proc
 *
 * No thread is traced for longer than it stands still, since even a signal that is ignored would
 * interrupt its system call. And the host is in working order after each single step, so that the
 * injector may be killed at any moment. It still runs in a session of its own, and finishes its
 * work when the command that started it is killed. */
#pragma once
#include "common/util/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct targets {
    pid_t pid;
    bool has_children;
    const char *program; /* keeps only the processes of this name; NULL for all */
};

/* They take the selectors and the settings from the environment. See selection.h for taking back.
 */
int attach(const struct targets *targets, struct error *err);
int detach(const struct targets *targets, bool takes_back, struct error *err);

/* Waits for the thread to execute a program, and puts the core into that. `tid` is the id by which
 * the process itself knows the thread. `program` is the file's path, or NULL if it has been
 * checked. `on_waiting` is called once the exec may go ahead. */
int at_exec(pid_t pid, pid_t tid, const char *program, void (*on_waiting)(void), struct error *err);

/* Prints a line for the user, unless it has been printed before. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* Prints a record for the command that has started the injector. */
__attribute__((format(printf, 1, 2))) void tell(const char *format, ...);

/* Lets that command know of a thread that the injector has started in a host. */
void tell_of_agent(pid_t tid);
