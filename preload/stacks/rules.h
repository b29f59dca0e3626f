/* rules: the rule for each code address, asked of libunwind once and then kept in a table.
 *
 * A rule that is known costs no lock and no system call. For a new one a thread goes aside, and
 * takes its turn by a lock that only this module holds. */
#pragma once
#include "common/base/error.h"
#include "preload/stacks/rule.h"

/* Loads libhwprof-unwind.so. */
int rules_start(struct error *err);

/* Safe in the probe. `interrupted` is that of the rule that led to `ip`. */
void rules_find(uint64_t ip, bool interrupted, void *side_stack_end, struct rule *rule);

/* Other code may come to lie at the addresses that are known. */
void rules_forget(void);

/* In the child of a fork, where the thread that had the lock is gone. */
void rules_forked(void);
