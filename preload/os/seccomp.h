/* seccomp: predicts what the host's seccomp filters would do to a system call of the library. A
 * filter that one thread installs is assumed to apply to all. Safe in the probe. */
#pragma once
#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

struct system_call {
    long number, args[6];
};

/* Keeps a copy of a filter that the host is about to install, and obeys it from now on. Returns
 * NULL when it has kept none. */
struct filter *seccomp_add(const struct sock_fprog *program);

/* For a filter that the kernel has refused, or does not have yet. seccomp_reinstate undoes it. */
void seccomp_withdraw(struct filter *filter);
void seccomp_reinstate(struct filter *filter);

/* For strict mode, and for a filter that cannot be kept. */
void seccomp_deny_all(void);

/* Whether the kernel has a filter for this thread, inherited or not. */
bool seccomp_has_filter(void);

/* Tries a system call in a child process, since inherited filters cannot be read. If the child is
 * killed, that system call is treated as denied from then on, whatever its arguments. */
void seccomp_try(long number, const long args[6]);

/* The same for arguments that are more likely to be fatal than others: nothing is denied because of
 * them. Returns whether the call may be made. */
bool seccomp_survives(long number, const long args[6]);

/* As seccomp_try, with one child for several calls, as long as it survives. Where no child can
 * start, they stay allowed. */
void seccomp_try_all(const struct system_call *calls, size_t count);

/* Whether the filters allow the system calls of a trial itself. Where they do not, the next program
 * must be told, and forbid trials: each call that it would try is then treated as denied. */
bool seccomp_allows_trials(void);
void seccomp_forbid_trials(void);

/* For a process whose inherited filters have all been given to seccomp_add. */
void seccomp_skip_trials(void);

/* Calls `visit` with the code of each filter that is obeyed. */
void seccomp_visit(void (*visit)(void *context, const void *code, size_t size), void *context);

/* Drops the copies of all filters, whose memory is about to be freed. */
void seccomp_forget(void);

/* Whether the call would do anything worse than fail: kill, raise a signal, wait for a tracer. */
bool seccomp_denies(long number, const long args[6]);

/* Whether the filters allow the system calls with which libc reads files and allocates. */
bool seccomp_allows_libc(void);

/* Whether they also allow those needed to open a module's file and ask the monitor for a plan. */
bool seccomp_allows_planner(void);
