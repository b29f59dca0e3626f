/* budget_excess: chooses the functions that lose their probes when merely counting their calls is
 * over the budget. The caller has claimed the thread.
 *
 * A thread runs up a debt while its skipped calls cost more than the budget allows them. A short
 * burst, such as a program's start, stays within the slack. Past that, the thread notes each
 * function's count at the end of one epoch, and at the end of the next it gives up as many
 * functions as it must: first those with the most calls for the length of a call. A function's
 * probe comes off at its next call; see probe_ops.take_off. */
#pragma once
#include "preload/probe/thread.h"

/* For the end of an epoch, in which the budget allowed the skipped calls `allowed_ns`. */
void budget_excess_settle(struct thread *thread, uint64_t allowed_ns);
