/* stubs: the assembly between a patched function and the probe. arch/<cpu>/ implements it. */
#pragma once
#include "preload/code/site.h"

/* An entry stub jumps to one of these, with its site in a borrowed register. Each preserves every
 * register.
 *
 * arch_enter asks probe_enter for a thunk. Given one, it calls the function through the thunk,
 * which then jumps to the exit stub, which calls probe_exit. arch_hook calls hooks_before and, if
 * that returns a token, calls the function and then hooks_after. */
arch_stub arch_enter, arch_hook;

/* As arch_enter, but it asks polls_enter. */
arch_stub arch_enter_poll;

/* For a patched system call instruction. It keeps the flags too, calls hooks_system_call, and
 * passes the answer to the patch as arch_emit_system_call_resume (common/patch/arch.h) expects. */
arch_stub arch_system_call;

/* For a patch just before or just after a system call, in the middle of a function. It keeps the
 * flags and the red zone too, and calls hooks_system_call. To an unwinder it is a signal handler
 * that has interrupted the site's instruction, since a thread may be cancelled there. */
arch_stub arch_point;

/* Returns the assembly fast path's replacement for arch_enter, for `counters` hardware counters,
 * and switches the exit stub to match. `first_event` is the first counter's if they are adjacent
 * events, and otherwise 0. Returns arch_enter if there is no such variant. Call it before any call
 * is measured. */
arch_stub *arch_use_fast_path(unsigned counters, unsigned first_event);

/* Undoes that, for the end of a session. */
void arch_leave_fast_path(void);

struct entry_stub {
    uint32_t size;   /* the relocated instructions come next */
    uint32_t resume; /* the offset at which a stub continues */
};

/* Writes the code that jumps to `site`'s stub. With a `skip_index` of 0 or more, the code may first
 * decrement that skip counter of the thread, and bypass the stub until the counter runs out. */
struct entry_stub arch_emit_entry_stub(uint8_t *code, const struct site *site, int skip_index);

/* Whether that code does decrement it. If not, the probe does; see budget_skips. */
bool arch_entry_stub_skips(void);

/* Pads the space that an entry stub leaves unused. */
void arch_emit_nops(uint8_t *code, size_t size);

/* For calibration. arch_dummy acts as a patched function whose site is arch_dummy_site. It
 * continues at arch_dummy_resume, and then runs what arch_dummy_body points at: arch_dummy_return,
 * which only returns, or arch_dummy_call, which takes two more branches. */
arch_stub arch_dummy, arch_dummy_resume, arch_dummy_return, arch_dummy_call;
extern arch_stub *arch_dummy_body;
extern struct site arch_dummy_site;
