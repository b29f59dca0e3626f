/* transfer: what is left of a system call that returns early, with a count, if a signal is pending.
 *
 * A stop by ptrace is such a signal to the kernel. The rest is always asked for by the same system
 * call, so that no seccomp filter sees anything new. */
#pragma once
#include "analyzer/sample/arch/registers.h"

struct transfer_rest {
    struct system_call call;
    uint64_t amount; /* its result, if it does all that it is asked; more may be left after that */
};

/* `call` has returned to a thread that is stopped, with its stack pointer at `sp`. Returns false if
 * the stop cannot have shortened it. May write to the unused part of the thread's stack. */
bool transfer_find_rest(struct task_id id, const struct system_call *call, uint64_t sp,
                        struct transfer_rest *rest);
