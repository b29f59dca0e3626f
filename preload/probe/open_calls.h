/* open_calls: fits a thread's shadow stack to a selection that has changed while calls were open.
 *
 * The injector has unwound the thread, and makes it call this from wherever it was stopped. A call
 * of a function that is now measured gets a frame, which starts now, and returns through a thunk.
 * A call of one that is no longer measured ends now, and its figures are lower bounds. Measured
 * calls inside either go on under their new path. */
#pragma once
#include "common/control/agent.h"
#include "preload/probe/thread.h"

/* `calls` are the outermost first. `sp` is where the thread was stopped. */
void open_calls_update(struct agent_open_call *calls, size_t count, uintptr_t sp);

/* Puts the return addresses of a stopped thread's calls back in the place of their thunks, as far
 * as its frames tell where they are. */
void open_calls_remove_thunks(const struct thread *thread);

/* The same for calls of the calling thread, which alone can sign an address. */
void open_calls_remove_own_thunks(struct agent_open_call *calls, size_t count);
