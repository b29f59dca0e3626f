/* go: measures the calls of Go functions, inside the host.
 *
 * The C probe cannot serve Go. A goroutine's stack is small and moves, Go walks it and must find
 * its own return addresses there, and a call may end on another thread than it began on. So:
 *
 *     a point in a trampoline    at the entry and at each exit         common/patch/go_points.h
 *     arch_go_point              switches to the worker's own stack    worker.h
 *     go_enter, go_exit          push and pop the goroutine's calls    calls.h, goroutine.h
 *
 * A call is known by its depth below the top of its stack, which stays the same when the stack
 * moves. It is recorded as a C call is, in the nodes, stats and ring of the thread that it ends on.
 *
 * A goroutine has its own values of the events, and a call's figures are differences of those.
 * While it is on a thread they follow that thread's; hooks in the runtime say when it comes and
 * goes (figures.h, hooks.h). Go's signal handler is shown original addresses (signals.h).
 *
 * All but go_start is safe in the probe. Only x86-64 has any of it. */
#pragma once
#include "common/patch/go_points.h"
#include "preload/code/site.h"

#include <signal.h>

/* The mask of the hooks that the session's events need. */
uint32_t go_hooks_wanted(void);

/* Call it on the side stack, once the session is measuring, before a point can run. It may be
 * called again for another selection. Returns NULL, or why no Go function may be patched. */
const char *go_start(const struct go_layout *layout);

/* Fills a hole of GO_POINT_BYTES. `site` is the function's, and NULL for a hook. */
void go_emit_point(uint8_t *hole, enum go_point_kind kind, struct site *site);

/* If set, it sees each signal before Go does, and returns whether Go's handler is to run. */
extern bool (*go_signal_filter)(int signal, siginfo_t *info, ucontext_t *context);
