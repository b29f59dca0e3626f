/* probe: what the stubs call at each end of a measured call. It may run at any instruction of the
 * host, itself included. It uses no vector register, takes no lock and calls nothing in libc. */
#pragma once
#include "preload/probe/site.h"
#include "preload/probe/thread.h"

/* Returns the call's ticket, or NULL to let the function run on as it is. */
struct ticket *probe_enter(struct site *site, struct registers *registers);

/* The stub has put the ticket's return address and record register back into `registers`.
 * Returns 0, or a function to jump to in place of returning, whose argument it has set. */
uintptr_t probe_exit(struct ticket *ticket, struct registers *registers);

/* Off the common path; see enter.c and exit.c. Those that take a thread have it claimed, and
 * release it. With a `now`, they have read its counters and its clock. */
struct ticket *probe_enter_unknown(struct site *site, struct registers *registers);
struct ticket *probe_enter_stale(struct site *site, struct registers *registers,
                                 struct thread *thread, uint64_t now);
uintptr_t probe_exit_unknown(struct ticket *ticket, struct registers *registers);
uintptr_t probe_exit_long(struct ticket *ticket, struct registers *registers, struct thread *thread,
                          uint64_t now);

/* Returns the calling thread, claimed, or NULL when it cannot measure now. */
struct thread *probe_claim(void);

/* After probe_claim has refused: whether the call is the host's, and has a recording to count in.
 */
bool probe_can_count(void);

/* Departs from the visit that the caller has arrived in. */
void probe_begin_region(struct thread *thread, struct site *site);

/* At the entry of a function that must see its true caller: ends the measured calls that came to
 * it by tail calls, and gives it their return address. */
void probe_end_tail_callers(struct registers *registers);

/* The thread is about to longjmp to a frame with this stack pointer. */
void probe_jump(uintptr_t target_sp);
