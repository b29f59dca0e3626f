/* calls: what runs at the entry and the exits of a measured Go function.
 *
 * The fast path is that of preload/probe/fast_path.c, for a goroutine that is still on its worker.
 * With perf events there is none: each point then reads the counters at both of its ends, so that
 * one calibration takes the probe out of their counts. */
#pragma once
#include "preload/go/worker.h"
#include "preload/probe/thread.h"

/* What arch_go_point calls, on the worker's stack. */
void go_dispatch(struct worker *worker, uintptr_t target);

/* Counts a call that no thread can take. */
void go_count_unattributed(struct site *site);

/* Returns the calling thread, claimed, or NULL when it cannot measure now. */
struct thread *go_claim(void);

/* Brackets work that is charged to no call, with the goroutine on the worker and its values up to
 * date. go_end_work releases the thread. */
void go_begin_work(struct worker *worker, struct thread *thread, struct goroutine *goroutine,
                   uint64_t overhead_ticks);
void go_end_work(struct worker *worker);

/* Ends as unwound the calls whose return addresses lie deeper than `depth`. */
void go_unwind(struct worker *worker, uint32_t depth, bool is_late);
