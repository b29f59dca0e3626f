/* callees: works out the tree of one slow call's measured callees, as that call ends.
 *
 * No call knows at its start that it will be slow, and the fast path must not pay for those that
 * are. But each callee has left a record in the ring. So the probe reads its thread's latest
 * chunks, back to the call's start, and adds the records up by path.
 *
 * A long call's first records may be gone by its end. So once a call has outlasted some chunks, it
 * gets a *baseline*: the sum of its records so far, less the totals of the nodes below it. Adding
 * those totals again at its end gives its tree, whatever has become of the ring.
 *
 * A goroutine's records lie in the chunks of every thread that has run it, and it has no baseline.
 *
 * The caller has claimed the thread, and is on the slow path. */
#pragma once
#include "hwprof/format_calls.h"
#include "preload/probe/thread.h"

/* Call it when the thread has begun another chunk. */
void callees_note_new_chunk(struct thread *thread);

/* Fills in the callees and the flags of `details`, for a call that is not in the ring yet. Returns
 * where they end. `goroutine` is Go's id, or 0. */
char *callees_write(struct thread *thread, const struct call *call, uint64_t goroutine,
                    struct hwp_call_details *details);
