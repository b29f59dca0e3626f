#include "preload/collect/heap_blocks.h"

#include "preload/collect/heap_odds.h"
#include "preload/os/memory.h"

enum { SET_BITS = 13, WAYS = 16, FILTER_SIZE = 1 << HEAP_FILTER_BITS };

/* A key is 0 in an empty slot, or an address. A thread that changes a slot's block owns it by
 * setting CLAIMED. A free that meets this leaves CLAIMED alone in the key, and so hands the block's
 * removal to that thread. */
#define CLAIMED (1ULL << 63)

struct set {
    uintptr_t keys[WAYS];
    struct slot {
        uint64_t size, weight;
        uint32_t site, stratum;
    } slots[WAYS];
};

uint8_t *heap_filter;
static struct set *sets;

bool heap_blocks_start(void)
{
    sets = memory_map(sizeof *sets << SET_BITS);
    /* One index has one set, so its count cannot overflow. */
    __atomic_store_n(&heap_filter, sets ? memory_map(FILTER_SIZE) : NULL, __ATOMIC_RELEASE);
    return heap_filter;
}

static uint32_t filter_index(uintptr_t address)
{
    uintptr_t low = address >> HEAP_FILTER_LOW_SHIFT;
    return (low ^ low >> HEAP_FILTER_BITS) % FILTER_SIZE;
}

static struct set *set_of(uintptr_t address)
{
    return &sets[filter_index(address) * HEAP_HASH >> (32 - SET_BITS)];
}

static void count_in_filter(uintptr_t address, int sign)
{
    __atomic_fetch_add(&heap_filter[filter_index(address)], (uint8_t)sign, __ATOMIC_RELAXED);
}

/* Orders the slot's contents with its key, both ways. */
static bool swap_key(struct set *set, unsigned way, uintptr_t found, uintptr_t wanted)
{
    return __atomic_compare_exchange_n(&set->keys[way], &found, wanted, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static uintptr_t key_at(const struct set *set, unsigned way)
{
    return __atomic_load_n(&set->keys[way], __ATOMIC_ACQUIRE);
}

static struct heap_block block_at(const struct set *set, unsigned way, uintptr_t address)
{
    const struct slot *slot = &set->slots[way];
    return (struct heap_block){address, slot->size, slot->weight, slot->site, slot->stratum};
}

/* The slot is claimed, and the block not yet the program's, so no free can come for it. */
static void put(struct set *set, unsigned way, const struct heap_block *block,
                heap_block_counter *count)
{
    set->slots[way] = (struct slot){block->size, block->weight, block->site, block->stratum};
    count(block, 1);
    count_in_filter(block->address, 1);
    __atomic_store_n(&set->keys[way], block->address, __ATOMIC_RELEASE);
}

/* Returns the claimed way, or WAYS if another thread was faster. */
static unsigned claim_lightest(struct set *set, uintptr_t *address)
{
    unsigned lightest = WAYS;
    for (unsigned way = 0; way < WAYS; way++) {
        uintptr_t key = key_at(set, way);
        if (key && !(key & CLAIMED) &&
            (lightest == WAYS || set->slots[way].weight < set->slots[lightest].weight)) {
            lightest = way;
            *address = key;
        }
    }
    return lightest < WAYS && swap_key(set, lightest, *address, *address | CLAIMED) ? lightest
                                                                                    : WAYS;
}

static void compete(struct set *set, unsigned way, struct heap_block old, struct heap_block fresh,
                    heap_block_counter *count)
{
    uint64_t both = old.weight + fresh.weight;
    bool old_stays = (unsigned __int128)heap_odds_random() * both >> 32 < old.weight;
    count(&old, -1);
    old.weight = fresh.weight = both;
    if (!old_stays) {
        count_in_filter(old.address, -1);
        put(set, way, &fresh, count);
        return;
    }
    set->slots[way].weight = both;
    count(&old, 1);
    if (swap_key(set, way, old.address | CLAIMED, old.address))
        return;
    count(&old, -1); /* it has been freed meanwhile */
    count_in_filter(old.address, -1);
    __atomic_store_n(&set->keys[way], 0, __ATOMIC_RELEASE);
}

bool heap_blocks_add(const struct heap_block *block, heap_block_counter *count)
{
    struct set *set = set_of(block->address);
    for (int attempt = 0; attempt < WAYS; attempt++) {
        for (unsigned way = 0; way < WAYS; way++)
            if (!key_at(set, way) && swap_key(set, way, 0, CLAIMED)) {
                put(set, way, block, count);
                return true;
            }
        uintptr_t address = 0;
        unsigned way = claim_lightest(set, &address);
        if (way < WAYS) {
            compete(set, way, block_at(set, way, address), *block, count);
            break;
        }
    }
    return false;
}

bool heap_blocks_remove(uintptr_t address, struct heap_block *block, heap_block_counter *count)
{
    struct set *set = set_of(address);
    for (unsigned way = 0; way < WAYS; way++)
        for (uintptr_t key; ((key = key_at(set, way)) & ~CLAIMED) == address;) {
            if (!swap_key(set, way, key, CLAIMED))
                continue;
            if (key & CLAIMED)
                return false;
            *block = block_at(set, way, address);
            count_in_filter(address, -1);
            __atomic_store_n(&set->keys[way], 0, __ATOMIC_RELEASE);
            count(block, -1);
            return true;
        }
    return false;
}

void heap_blocks_recount(heap_block_counter *count)
{
    for (struct set *set = sets; set < sets + (1 << SET_BITS); set++)
        for (unsigned way = 0; way < WAYS; way++) {
            /* A claim is that of a thread which the fork has not copied. */
            uintptr_t address = set->keys[way] & ~CLAIMED;
            if (address != set->keys[way])
                set->keys[way] = address;
            if (address) {
                struct heap_block block = block_at(set, way, address);
                count(&block, 1);
            }
        }
}
