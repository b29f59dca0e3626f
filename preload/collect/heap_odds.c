#include "preload/collect/heap_odds.h"

#include "preload/os/memory.h"
#include "preload/os/own_stack.h"
#include "preload/os/signal_fence.h"
#include "preload/os/syscall.h"
#include "preload/probe/thunks.h"

#include <sys/param.h>

enum {
    STRATA = 1 << HEAP_STRATUM_BITS,
    EXACT_BLOCKS = 2048,     /* that a stratum begins with */
    LEAST_EXACT_BLOCKS = 32, /* the same, when there are very many strata */
    /* Samples beyond one in CHEAP_ODDS that halve EXACT_BLOCKS. */
    SPARE_SAMPLES = 32768,
    CHEAP_ODDS = 256,
    LONGEST_ODDS = 512,
    /* For a stratum whose every sample moves the total by more than 1 / NOTICEABLE. */
    SHORTER_ODDS = 160,
    NOTICEABLE = 128,
    LONGEST_INTERVAL = 1 << 20,
    AMPLE_LIVE_SAMPLES = 32768,
    /* Fewer live samples may be chance, in a stratum whose blocks are freed at once. */
    TELLING_LIVE_SAMPLES = 3,
};

struct stratum {
    uint64_t bytes, blocks; /* allocated since it last started again */
    uint64_t live_bytes, live_samples;
    uint64_t restart_bytes; /* `live_bytes` when it last started again */
};

struct heap_odds {
    /* By the hash of a return address: its low half, plus how far above the stack pointer the next
     * return address lies. So another address with that hash finds too long an offset. */
    uint32_t callers[STRATA];
    uint32_t intervals[STRATA];
    struct stratum strata[STRATA];
    uint64_t samples, blocks, live_samples, live_bytes;
};

_Static_assert(HEAP_ODDS_CALLERS == offsetof(struct heap_odds, callers), "callers");
_Static_assert(HEAP_ODDS_INTERVALS == offsetof(struct heap_odds, intervals), "intervals");
_Static_assert(HEAP_STACK_LOW == offsetof(struct heap_stack, low), "low");
_Static_assert(HEAP_STACK_TOP == offsetof(struct heap_stack, top), "top");

struct heap_odds *heap_odds;
THREAD_LOCAL uint64_t heap_random;
THREAD_LOCAL struct heap_stack heap_stack;

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELAXED)
#define ADD(word, more) __atomic_add_fetch(&(word), (uint64_t)(more), __ATOMIC_RELAXED)

bool heap_odds_start(void)
{
    /* Its release publishes all that live_heap_start has set up. */
    __atomic_store_n(&heap_odds, memory_map(sizeof *heap_odds), __ATOMIC_RELEASE);
    return heap_odds;
}

void heap_odds_seed(void)
{
    static uint64_t seeds;
    uint64_t seed = thread_pointer() ^ (uint64_t)sys(getpid, 0) << 40 ^ ADD(seeds, 1) << 20;
    seed *= HEAP_RANDOM_MULTIPLIER;
    OF_THIS_THREAD(heap_random) = (seed ^ seed >> 32) | 1;
}

uint32_t heap_odds_random(void)
{
    uint64_t *state = &OF_THIS_THREAD(heap_random);
    if (!*state)
        heap_odds_seed();
    uint32_t number = (uint32_t)(*state >> 32);
    *state = *state * HEAP_RANDOM_MULTIPLIER + 1;
    return number;
}

static uint32_t hash(uint32_t key)
{
    return key * HEAP_HASH >> (32 - HEAP_STRATUM_BITS);
}

static bool is_in_page(uintptr_t sp, uint64_t offset)
{
    return sp % HEAP_STACK_PAGE + offset <= HEAP_STACK_PAGE - sizeof(uintptr_t);
}

static bool may_read(uintptr_t sp, uint64_t offset)
{
    const struct heap_stack *stack = &OF_THIS_THREAD(heap_stack);
    return offset <= HEAP_LONGEST_OFFSET &&
           (is_in_page(sp, offset) || (sp >= stack->low && sp + offset < stack->top));
}

/* own_stack_has goes by a limit or a guess where it cannot ask the kernel, so each page is tried.
 * Going up from `sp`, that never makes the first thread's stack grow. */
static void extend_stack(uintptr_t sp)
{
    struct heap_stack *stack = &OF_THIS_THREAD(heap_stack);
    uintptr_t low = sp & -(uintptr_t)HEAP_STACK_PAGE;
    if ((stack->top && low >= stack->low) || low <= stack->hole || !own_stack_has(sp))
        return;
    uintptr_t top = own_stack_top() & -sizeof sp, end = stack->top ? stack->low : top;
    for (uintptr_t page = low + HEAP_STACK_PAGE; page < end; page += HEAP_STACK_PAGE)
        if (sys_try_read(page)) {
            stack->hole = page;
            return;
        }
    stack->low = low;
    signal_fence();
    stack->top = top;
}

/* One number for each power of two. bsr is slow on AMD's processors. One that lacks lzcnt runs it
 * as bsr, which serves as well, so long as heap.S gets the same. */
static uint32_t size_class(uint64_t size)
{
#ifdef __x86_64__
    __asm__("lzcnt %1, %0" : "=r"(size) : "r"(size | 1) : "cc");
    return (uint32_t)size;
#else
    return (uint32_t)__builtin_clzll(size | 1);
#endif
}

uint32_t heap_odds_stratum(uintptr_t return_address, uintptr_t sp, uint64_t size)
{
    uint32_t key = (uint32_t)return_address, offset = LOAD(heap_odds->callers[hash(key)]) - key;
    if (may_read(sp, offset)) {
        uint32_t next_address;
        __builtin_memcpy(&next_address, (const void *)(sp + offset), sizeof next_address);
        key += next_address * HEAP_HASH;
    }
    key += size_class(size) << 24;
    return hash(key + ((uint32_t)(uint16_t)sp << 8));
}

uint64_t heap_odds_draw(uint32_t stratum, uint64_t size)
{
    uint64_t interval = LOAD(heap_odds->intervals[stratum]);
    return heap_odds_random() * interval >> 32 <= size ? MAX(interval, size + 1) : 0;
}

void heap_odds_learn_caller(uintptr_t return_address, uintptr_t sp, uintptr_t next_address)
{
    uint32_t *known = &heap_odds->callers[hash((uint32_t)return_address)];
    if (!is_in_page(sp, HEAP_LONGEST_OFFSET))
        extend_stack(sp);
    for (uint32_t offset = 0; !LOAD(*known) && may_read(sp, offset); offset += sizeof sp) {
        uintptr_t word = *(const uintptr_t *)(sp + offset); /* a thunk, if the caller is measured */
        if ((thunks_contain(word) ? thunks_return_address(word) : word) == next_address)
            STORE(*known, (uint32_t)return_address + offset);
    }
}

void heap_odds_note_live(uint32_t stratum, uint64_t weight, int sign)
{
    ADD(heap_odds->strata[stratum].live_bytes, weight * (uint64_t)sign);
    ADD(heap_odds->strata[stratum].live_samples, sign);
    ADD(heap_odds->live_bytes, weight * (uint64_t)sign);
    ADD(heap_odds->live_samples, sign);
}

/* How many blocks a stratum may begin with, after what the process has spent so far. */
static uint64_t exact_blocks(uint64_t new_blocks)
{
    uint64_t samples = ADD(heap_odds->samples, 1);
    uint64_t cheap = ADD(heap_odds->blocks, new_blocks) / CHEAP_ODDS;
    uint64_t excess = samples - MIN(samples, cheap);
    return MAX((uint64_t)EXACT_BLOCKS * SPARE_SAMPLES / (SPARE_SAMPLES + excess),
               LEAST_EXACT_BLOCKS);
}

bool heap_odds_adapt(uint32_t index, uint64_t size, uint64_t weight)
{
    struct stratum *stratum = &heap_odds->strata[index];
    uint64_t new_blocks = MAX((weight + size / 2) / (size + 1), 1);
    uint64_t bytes = LOAD(stratum->bytes) + weight, blocks = LOAD(stratum->blocks) + new_blocks;
    uint64_t live_bytes = LOAD(stratum->live_bytes), block_bytes = MAX(bytes / blocks, 1);
    bool holds_blocks = LOAD(stratum->live_samples) >= TELLING_LIVE_SAMPLES;
    if (holds_blocks && live_bytes / 2 > LOAD(stratum->restart_bytes)) {
        STORE(stratum->restart_bytes, live_bytes);
        bytes = MIN(bytes, live_bytes);
        blocks = MAX(bytes / block_bytes, 1);
    }
    STORE(stratum->bytes, bytes);
    STORE(stratum->blocks, blocks);

    uint64_t exact = exact_blocks(new_blocks), heap_bytes = LOAD(heap_odds->live_bytes);
    uint64_t interval = blocks > exact ? bytes / exact : 0;
    interval = MIN(interval, MIN(block_bytes * LONGEST_ODDS, LONGEST_INTERVAL));
    if (holds_blocks)
        interval = MIN(interval, MAX(block_bytes * SHORTER_ODDS, heap_bytes / NOTICEABLE));
    if (LOAD(heap_odds->live_samples) > AMPLE_LIVE_SAMPLES && blocks > LEAST_EXACT_BLOCKS)
        interval = MAX(interval, MIN(heap_bytes / AMPLE_LIVE_SAMPLES, bytes / LEAST_EXACT_BLOCKS));
    STORE(heap_odds->intervals[index], (uint32_t)MIN(interval, UINT32_MAX));
    return interval;
}
