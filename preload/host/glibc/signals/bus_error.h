/* bus_error: takes a SIGBUS in the recording, and does with any other what the kernel would do
 * under the host's own action and mask. */
#pragma once
#include <signal.h>
#include <stdbool.h>

/* Returns true if the wrapper's handler must now be called, and false if the signal is dealt with.
 * `context` is NULL when the host has called the wrapper as a function. */
bool bus_error_is_for_handler(unsigned wrapper, const siginfo_t *info, ucontext_t *context);

/* For go_signal_filter, since Go may set its handlers without libc. */
bool bus_error_is_for_go(int signal, siginfo_t *info, ucontext_t *context);
