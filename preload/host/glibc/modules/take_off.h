/* take_off: takes the probe off one function while all threads run, for the budget.
 *
 * Only the write that made the patch live is undone, so the code is as it was one step before that:
 * valid, and with the trampoline in place for any thread that is in it. No thread can be inside the
 * bytes that change, since they are one instruction. Open calls end through their thunks as ever.
 * The rest of the patch stays until the selection changes, which also puts the probe back. */
#pragma once
#include "preload/probe/thread.h"

/* Before any function is patched under a budget. On the side stack. */
void take_off_prepare(void);

/* As probe_ops.take_off. */
bool take_off(struct thread *thread, struct site *site);
