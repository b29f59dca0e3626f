/* fault_guard: survives a fault in code that reads the profiled program's files.
 *
 * libunwind trusts its tables, and anybody may cut a mapped file short. Any thread may use a guard,
 * and guards nest. One costs no system call. */
#pragma once
#include <stdbool.h>

/* False if `work` was ended by SIGSEGV, SIGBUS or SIGFPE. What it had allocated is then lost. */
bool fault_guard_run(void (*work)(void *context), void *context);
