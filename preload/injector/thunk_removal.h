/* thunk_removal: puts the original return addresses back on a stopped thread's stack.
 *
 * A thunk's address and the original do the same for the host, so any word may change that looks
 * like one, stale or not. That needs no unwinding. But where addresses can be signed, a word that
 * looks plain may have a signature of zeros, and the host would crash on a replacement without one.
 * There only those change that unwinding has found. */
#pragma once
#include "preload/injector/stack.h"

/* Takes those that it has removed out of `stack`. Returns false if a later stop should look again.
 */
bool thunks_remove(struct stack *stack, const struct core *core, struct tracee *thread);

/* After thunks_remove at an earlier stop: whether a call may still return through a thunk. */
bool thunks_may_remain(const struct stack *stack, const struct core *core,
                       const struct tracee *thread);
