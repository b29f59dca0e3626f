/* heap_blocks: the sampled blocks that are live, by address. See live_heap.h.
 *
 * Every free asks the filter, which counts the sampled blocks by a hash of their address. That hash
 * keeps neighbours together, so the filter's cache misses follow the program's own. Behind it is a
 * set-associative table of a fixed size. A block that finds its set full competes with the lightest
 * one there: one of the two stays, with odds in proportion to its weight, and takes the weight of
 * both. So memory is bounded, and the sums stay unbiased.
 *
 * Any thread may call these at any time, and none waits for another. */
#pragma once

#define HEAP_FILTER_BITS 20
#define HEAP_FILTER_LOW_SHIFT 4

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>

struct heap_block {
    uintptr_t address;
    uint64_t size;
    uint64_t weight; /* as heap_odds_draw gives it */
    uint32_t site, stratum;
};

/* NULL unless the heap is sampled. */
extern uint8_t *heap_filter;

/* Is told of each block that enters the table, with a `sign` of 1, and each that leaves it. */
typedef void heap_block_counter(const struct heap_block *block, int sign);

/* Returns false when out of memory. */
bool heap_blocks_start(void);

/* False for most blocks that are not in the table. */
static inline bool heap_blocks_may_have(uintptr_t address)
{
    uintptr_t low = address >> HEAP_FILTER_LOW_SHIFT;
    return __atomic_load_n(&heap_filter[(low ^ low >> HEAP_FILTER_BITS) % (1 << HEAP_FILTER_BITS)],
                           __ATOMIC_RELAXED);
}

/* Returns false if the block had to compete for its place. */
bool heap_blocks_add(const struct heap_block *block, heap_block_counter *count);

/* Takes the block at `address` out. Returns whether it has filled in *block. */
bool heap_blocks_remove(uintptr_t address, struct heap_block *block, heap_block_counter *count);

/* Counts each block as if it entered now. For the child of a fork, which has one thread. */
void heap_blocks_recount(heap_block_counter *count);
#endif
