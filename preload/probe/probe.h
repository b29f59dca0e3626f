/* probe: the code that runs at the entry and the exit of each measured call.
 *
 * One call, from end to end:
 *
 *     patched function   jumps to its trampoline
 *     entry stub         loads the site and jumps to the site's stub            stubs.h
 *     probe_enter        reads the counters and pushes a frame                  frames.h
 *     thunk              calls the relocated instructions, and so the function  thunks.h
 *     probe_exit         reads the counters, pops the frame, records the call
 *
 * Shadow stack. Each thread has a stack of frames, one for each open call, with the counters'
 * values at its entry. Frames are only bookkeeping. The real return address is kept with the call
 * site's thunk, so a call returns correctly even if its frame is lost, or it returns twice or on
 * another thread. The probe compares stack pointers to notice such cases; see fibers.h and
 * late_returns.h.
 *
 * Fast path (fast_path.c, and in assembly fast_asm.h). It handles a call whose path is in the
 * thread's path cache, with no context switch or command since the last reading, and with values
 * inside the range that the histograms already cover. It allocates nothing, and makes a system call
 * only for a counter that cannot be read otherwise.
 *
 * Slow path (enter.c, exit.c, slow_path.h). It handles all other calls: it creates threads and
 * nodes, asks the kernel for CPU time and context switches, applies commands and takes stacks. It
 * reads the counters at both of its ends, and charges the difference to no call.
 *
 * Async functions and coroutines have a frame for each poll, and polls.h joins those into calls.
 *
 * Overhead. What the probe adds outside those two readings, and all that the fast path adds, is
 * measured once at start-up (session/calibrate.h) and subtracted from each call and its callers. So
 * code that runs before the first reading or after the last must execute the same instructions each
 * time: a data-dependent branch there makes instruction counts inexact.
 *
 * Signals. The probe blocks no signal. It claims the thread while it works (thread.h), and a
 * handler that interrupts it has its calls counted but not measured. A handler may also longjmp out
 * of the probe or fork, so stores are ordered to leave a usable state after each.
 *
 * Invariants. Code that is "safe in the probe" may run at any instruction of the host or of the
 * probe itself, and so:
 * - it preserves errno and uses no vector register (the stubs save the general ones);
 * - it calls no libc, except on the side stack, which saves all of that state first;
 * - it makes system calls only through os/syscall.h, which obeys the host's seccomp filters;
 * - it never waits for another thread, except briefly on the slow path to grow the recording;
 * - when it runs out of memory or room it records less, says why, and lets the host run on. */
#pragma once
#include "preload/code/site.h"
#include "preload/probe/thread.h"

/* Returns the thunk through which to call the function, or 0 to run it unmeasured. */
uintptr_t probe_enter(struct site *site, struct registers *registers);

/* Called once the thunk has restored the return address. Returns 0 to return normally. While an
 * exception unwinds, it sets the first argument and returns the _Unwind_Resume to jump to. */
uintptr_t probe_exit(struct registers *registers);

/* The slow path; see enter.c and exit.c. The "unknown" variants have read nothing yet. The others
 * are given a claimed thread whose counters were read at time `now`, and release it. */
uintptr_t probe_enter_unknown(struct site *site, struct registers *registers);
uintptr_t probe_enter_stale(struct site *site, struct registers *registers, struct thread *thread,
                            uint64_t now);
uintptr_t probe_exit_unknown(struct registers *registers);
uintptr_t probe_exit_slow(struct registers *registers, struct thread *thread, uint64_t now);

/* Returns the calling thread, claimed, or NULL when it cannot measure now. */
struct thread *probe_claim(void);

/* After probe_claim has returned NULL: whether the call should still be counted as unattributed. It
 * should not if the library itself made it, or if there is no recording. */
bool probe_can_count(void);

/* Pushes a frame for a region. The caller has called slow_path_begin; this calls slow_path_end. */
void probe_begin_region(struct thread *thread, struct site *site, uintptr_t region_sp);

/* Likewise for a call that is under way. Returns whether it has got a frame. */
bool probe_begin_open_call(struct thread *thread, struct site *site, uintptr_t sp,
                           uintptr_t return_address);

/* Call it at the entry of a function that must see its real return address. If the function was
 * tail-called from measured calls, this ends them and replaces the thunk's address. */
void probe_end_tail_callers(struct registers *registers);

/* Call it just before the thread longjmps from `sp` to `target_sp`. */
void probe_jump(uintptr_t sp, uintptr_t target_sp);
