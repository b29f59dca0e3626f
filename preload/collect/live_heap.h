/* live_heap: samples allocations with their stacks, and follows each sampled block to its free.
 *
 * heap.c's hooks see every call of the allocator. Almost all of them only pay for two questions:
 *
 *     heap_odds.h     is this allocation sampled, and for how many does it then stand?
 *     heap_blocks.h   is this freed block one of the sampled?
 *     heap_sites.h    the figures of each stack and the peak, in the recording
 *
 * A block that is sampled with odds of 1 in w counts as w blocks, from its allocation to its free,
 * so every total is unbiased whatever the odds were. A block leaves the table before the allocator
 * gets it back, and enters it after the allocator has given it out, so an address is never there
 * for two blocks.
 *
 * The child of a fork inherits the table, as it does the blocks, and copies their sites into its
 * own recording. Safe in the probe: nothing here takes a lock. */
#pragma once
#include "preload/arch/arch.h"
#include "preload/recording/recording.h"

/* Once the session measures, and has a recording. Later calls do nothing. */
void live_heap_start(struct recording *recording);

/* For the child of a fork, as it opens its own session. */
void live_heap_adopt(struct recording *recording);

/* At the exit. It lets `hwprof record` read a Go program's own heap a last time. */
void live_heap_end(void);

/* Whether a signal has interrupted this thread while it was writing to the recording. */
bool live_heap_is_busy(void);

/* Says that some allocations go unseen, or else only frees. The first reason is kept, not copied.
 */
void live_heap_mark_incomplete(bool misses_blocks, const char *reason);

/* Around an outermost call of the allocator. `old_block` is what it may free, and `new_block` what
 * it has given out; either may be 0. */
void live_heap_begin_call(const struct registers *registers, uintptr_t old_block);
void live_heap_end_call(uintptr_t new_block, uint64_t size, bool has_freed);
