/* tracer_parent: keeps the tracer alive when hwprof is killed, also under Yama.
 *
 * A stop has to be mended by its tracer, so that is a process of its own. But with Yama's
 * ptrace_scope 1, only a process's ancestors may trace it. There the tracer is a thread, and hwprof
 * as a whole moves into a child, while the process that the user knows stands in for it. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/* Whether a child of hwprof's may trace this process. */
bool tracer_parent_may_delegate(pid_t pid);

/* Returns in a child. The caller, which has one thread, passes signals on to that child, and stops
 * and ends as it does. If the caller is killed, `on_killed` runs in the child as a signal handler.
 */
void tracer_parent_stand_in(void (*on_killed)(int signal));
