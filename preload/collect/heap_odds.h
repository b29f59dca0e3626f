/* heap_odds: decides which allocations are sampled. See live_heap.h.
 *
 * A block is sampled with odds of (size + 1) / interval. One interval for the whole program would
 * be either slow or blind to a small leak beside a busy path. So allocations fall into strata, by a
 * hash of their caller, that caller's caller, the stack's depth and the size's power of two, and
 * each stratum has its own interval:
 *
 * - It is 0, which takes every block, for the stratum's first blocks.
 * - It then grows with the bytes that the stratum has allocated, which keeps the error of their sum
 *   near 3% while the samples grow only as a logarithm, up to one block in some hundreds.
 * - It starts again when the stratum's live bytes have doubled, as they do when a leak begins.
 *
 * The caller's caller is read from the stack, at an offset that a walk has found. That offset is
 * too long for a frame that alloca has made smaller since, so the read must lie in the stack
 * pointer's page, or in the part of the thread's own stack that is known to be mapped.
 *
 * A process with many strata or many live blocks gets longer intervals sooner. Threads share the
 * intervals and change them only when they take a sample. A race there costs some precision, and no
 * bias. arch/x86_64/heap.S makes the same decision from the same tables. */
#pragma once

#define HEAP_STRATUM_BITS 12
#define HEAP_ODDS_CALLERS 0
#define HEAP_ODDS_INTERVALS (4 << HEAP_STRATUM_BITS)
#define HEAP_HASH 0x61c88647
#define HEAP_STACK_PAGE 4096
#define HEAP_LONGEST_OFFSET 2560 /* keys with the same hash are at least 2,584 apart */
#define HEAP_STACK_LOW 0
#define HEAP_STACK_TOP 8
#define HEAP_RANDOM_MULTIPLIER 0x5851f42d4c957f2d

#ifndef __ASSEMBLER__
#include "preload/os/thread_local.h"

#include <stdbool.h>
#include <stdint.h>

/* NULL unless the heap is sampled. */
extern struct heap_odds *heap_odds;
extern THREAD_LOCAL uint64_t heap_random;

/* The mapped part of the thread's own stack. It grows only when the thread takes a sample, so
 * heap.S and C find the same stratum for a block. */
extern THREAD_LOCAL struct heap_stack {
    uintptr_t low, top;
    uintptr_t hole; /* a page below `low` that was found unreadable, or 0 */
} heap_stack;

/* Returns false when out of memory. */
bool heap_odds_start(void);

/* Gives the calling thread other random numbers than any other thread or process has. */
void heap_odds_seed(void);

uint32_t heap_odds_random(void);

/* `sp` is the stack pointer at the allocator's entry. */
uint32_t heap_odds_stratum(uintptr_t return_address, uintptr_t sp, uint64_t size);

/* Draws. Returns the bytes that the block stands for if it is sampled, with each block taken as one
 * byte larger than it is; else 0. */
uint64_t heap_odds_draw(uint32_t stratum, uint64_t size);

/* After a walk: looks for `next_address`, the return address of the allocator's caller, above `sp`,
 * so that later allocations can be told apart by it. */
void heap_odds_learn_caller(uintptr_t return_address, uintptr_t sp, uintptr_t next_address);

/* A sample of that weight has entered the table of blocks, or left it. */
void heap_odds_note_live(uint32_t stratum, uint64_t weight, int sign);

/* Sets the stratum's interval after a new sample. Returns whether blocks may now be passed over. */
bool heap_odds_adapt(uint32_t stratum, uint64_t size, uint64_t weight);
#endif
