/* borrow: has a stopped thread of the host make a system call, or call a function, through a stub
 * of common/control/borrow.h. Afterwards it is stopped as it was before. */
#pragma once
#include "preload/injector/tracee.h"

/* The kernel answers a fault that is blocked by resetting the process's handler for it. */
#define BORROW_SIGNAL_MASK (~FAULT_SIGNALS)

struct borrowed_call {
    uint64_t stub;
    uint64_t what; /* the number of the system call, or the function */
    uint64_t arguments[6];
    uint64_t progress; /* for a function: the address of its agent_errand_progress */
    long result;       /* of a system call */
    pid_t new_thread;  /* that it has created, and that is now traced too; or 0 */
};

/* Returns false if the thread has ended, has no room on its stack, or has faulted. */
bool borrow(struct tracee *tracee, struct borrowed_call *call);
