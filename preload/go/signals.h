/* signals: Go's signal handler sees the program as it would be without patches.
 *
 * Go looks up the interrupted address to make a panic of a fault, to take a sample for its profile,
 * and to preempt a goroutine. So a wrapper around runtime.sigtramp shows it the original address of
 * any in a trampoline, and for a thread in the probe the registers of its point. What Go leaves
 * unchanged is put back afterwards.
 *
 * Go preempts by SIGURG. In a trampoline it makes the goroutine call runtime.asyncPreempt, to
 * return to the original address; a hook changes that back just before the return. So a stack that
 * Go may walk, or that outlives a detach, holds only original addresses.
 *
 * In the probe a goroutine cannot be preempted, and a loop around a measured leaf is nearly always
 * there. It would hold up the garbage collector. So the worker then owes a preemption, and sends
 * itself the signal again at the end of its point. */
#pragma once
#include "preload/go/worker.h"

#include <signal.h>

typedef void go_signal_handler(int signal, siginfo_t *info, ucontext_t *context);

void go_handle_signal(int signal, siginfo_t *info, ucontext_t *context, go_signal_handler *handler);

/* At the end of a point, with the thread released. If the signal is delivered it does not return,
 * and the goroutine goes on after the point. */
void go_replay_preemption(struct worker *worker);

/* The hook at each exit of runtime.asyncPreempt2. */
void go_resume_preempted(struct worker *worker);
