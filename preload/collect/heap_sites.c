#include "preload/collect/heap_sites.h"

#include "common/control/window.h"
#include "preload/collect/stacks.h"
#include "preload/os/clock.h"
#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"
#include "preload/probe/fork_guard.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    SITES_MAX = 1 << 17,
    WHOLE_SITES_MAX = SITES_MAX / 4 * 3, /* later ones keep only their innermost frames */
    SHORT_DEPTH = 4,
    INDEX_SLOTS = 2 * SITES_MAX,
    UNKNOWN_SITE = 0, /* has no frame, and takes what finds no room */
};

/* The recording has the addresses too, but the child of a fork needs them without it. */
struct site_stack {
    struct hwp_heap_site *stored; /* NULL until it is counted */
    uint64_t hash, first_ticks;
    uint32_t depth, flags;
    uint64_t addresses[];
};

static struct {
    struct recording *recording;
    struct hwp_heap *stored; /* NULL if the recording had no room */
    struct site_stack **sites;
    uint32_t *index; /* site numbers by hash, or 0 */
    uint32_t count, flags;
    uint64_t live_bytes, variance;
    uint64_t peak_floor; /* the highest of the estimate less two standard deviations */
} heap;

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELAXED)
#define ADD(word, more) __atomic_add_fetch(&(word), (more), __ATOMIC_RELAXED)
#define SWAP(word, found, wanted)                                                                  \
    __atomic_compare_exchange_n(&(word), &(__typeof__(word)){found}, (wanted), false,              \
                                __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

static uint64_t control(void)
{
    return LOAD(heap.recording->header->control);
}

static uint64_t now(void)
{
    return fork_guard_phase() == PHASE_MEASURING ? clock_now() : 0;
}

static struct hwp_heap_site *list_site(struct site_stack *site)
{
    struct hwp_heap_site *stored = __atomic_load_n(&site->stored, __ATOMIC_ACQUIRE);
    size_t address_bytes = site->depth * sizeof *site->addresses;
    if (stored || !(stored = recording_alloc(heap.recording, sizeof *stored + address_bytes)))
        return stored;
    *stored = (struct hwp_heap_site){.depth = site->depth,
                                     .flags = site->flags,
                                     .generation = window_generation(control()),
                                     .first_ticks = site->first_ticks};
    memcpy(stored->addresses, site->addresses, address_bytes);
    if (SWAP(site->stored, NULL, stored))
        LIST_PUSH(&heap.stored->sites, stored, recording_ref(heap.recording, stored));
    return site->stored;
}

/* A site that once found no room stays with the unknown one, which its frees must reach too. */
static struct hwp_heap_site *stored_site(uint32_t number)
{
    struct site_stack *site = heap.sites[number];
    if (!list_site(site))
        SWAP(site->stored, NULL, heap.sites[UNKNOWN_SITE]->stored);
    return site->stored;
}

static bool open_heap(struct recording *recording)
{
    heap.recording = recording;
    heap.stored = recording->header ? recording_alloc(recording, sizeof *heap.stored) : NULL;
    if (!heap.stored || !list_site(heap.sites[UNKNOWN_SITE])) {
        heap.stored = NULL;
        return false;
    }
    heap.stored->flags = heap.flags;
    heap.stored->generation = window_generation(control());
    struct hwp_header *header = recording->header;
    header->sections[HWP_SECTION_HEAP].fixed_bytes = sizeof(struct hwp_heap);
    header->sections[HWP_SECTION_HEAP_SITES].fixed_bytes = sizeof(struct hwp_heap_site);
    recording_publish(recording, &header->heads[HWP_SECTION_HEAP], heap.stored);
    return true;
}

bool heap_sites_start(struct recording *recording, uint32_t flags)
{
    heap.sites = memory_map(SITES_MAX * sizeof(void *));
    heap.index = memory_map(INDEX_SLOTS * sizeof *heap.index);
    if (!heap.sites || !heap.index ||
        !(heap.sites[UNKNOWN_SITE] = memory_keep(sizeof(struct site_stack))))
        return false;
    heap.sites[UNKNOWN_SITE]->flags = HWP_HEAP_SITE_CUT_SHORT;
    heap.count = 1;
    heap.flags = flags;
    return open_heap(recording);
}

void heap_sites_adopt(struct recording *recording)
{
    for (uint32_t i = 0; i < MIN(heap.count, SITES_MAX); i++)
        if (heap.sites[i]) {
            heap.sites[i]->stored = NULL;
            heap.sites[i]->flags |= i == UNKNOWN_SITE ? 0 : HWP_HEAP_SITE_INHERITED;
        }
    heap.live_bytes = heap.variance = heap.peak_floor = 0;
    open_heap(recording);
}

void heap_sites_flag(uint32_t flags)
{
    if (heap.stored && flags & ~LOAD(heap.flags))
        __atomic_fetch_or(&heap.stored->flags,
                          __atomic_or_fetch(&heap.flags, flags, __ATOMIC_RELAXED),
                          __ATOMIC_RELAXED);
}

void heap_sites_mark_incomplete(uint32_t flags, const char *reason)
{
    heap_sites_flag(flags);
    if (heap.stored && !LOAD(heap.stored->incomplete))
        __atomic_store_n(&heap.stored->incomplete, recording_text(heap.recording, reason),
                         __ATOMIC_RELEASE);
}

void heap_sites_await_reader(void)
{
    enum { WAITS_MAX = 3000, WAIT_NS = 1000000 };
    if (!heap.stored ||
        !SWAP(heap.stored->reader, HWP_HEAP_READER_PRESENT, HWP_HEAP_READER_AWAITED))
        return;
    for (int i = 0; i < WAITS_MAX && LOAD(heap.stored->reader) == HWP_HEAP_READER_AWAITED; i++)
        sys(ppoll, 0, 0, (long)&(struct timespec){.tv_nsec = WAIT_NS});
}

static uint32_t add_site(const struct site_stack *wanted, const uint64_t *addresses)
{
    size_t address_bytes = wanted->depth * sizeof *addresses;
    uint32_t limit = wanted->depth > SHORT_DEPTH ? WHOLE_SITES_MAX : SITES_MAX;
    bool has_room = LOAD(heap.count) < limit && recording_has_room_for_paths(heap.recording);
    struct site_stack *site = has_room ? memory_keep(sizeof *site + address_bytes) : NULL;
    uint32_t number = site ? ADD(heap.count, 1) - 1 : SITES_MAX;
    if (number >= SITES_MAX)
        return UNKNOWN_SITE;
    *site = *wanted;
    site->first_ticks = now();
    memcpy(site->addresses, addresses, address_bytes);
    heap.sites[number] = site;
    return number;
}

/* The index never fills: it has twice as many slots as there can be sites. */
static uint32_t find(const uint64_t *addresses, size_t depth, bool is_cut)
{
    struct site_stack wanted = {.hash = stacks_hash(addresses, depth, is_cut),
                                .depth = (uint32_t)depth,
                                .flags = is_cut ? HWP_HEAP_SITE_CUT_SHORT : 0};
    uint32_t added = UNKNOWN_SITE;
    for (uint64_t slot = wanted.hash >> 32;; slot++) {
        uint32_t *entry = &heap.index[slot % INDEX_SLOTS];
        if (!LOAD(*entry)) {
            added = added ?: add_site(&wanted, addresses);
            if (!added || SWAP(*entry, 0, added))
                return added;
        }
        uint32_t number = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
        if (heap.sites[number]->hash == wanted.hash && heap.sites[number]->flags == wanted.flags)
            return number;
    }
}

uint32_t heap_sites_find(const uint64_t *addresses, size_t depth, bool is_cut)
{
    if (!heap.stored)
        return UNKNOWN_SITE;
    uint32_t number = find(addresses, depth, is_cut);
    if (number != UNKNOWN_SITE)
        return number;
    heap_sites_flag(HWP_HEAP_STACKS_SHORTENED);
    return find(addresses, MIN(depth, SHORT_DEPTH), true);
}

/* The odds were those of a block that is one byte larger. */
static struct hwp_heap_amount amount_of(const struct heap_block *block)
{
    uint64_t whole = block->weight / (block->size + 1), rest = block->weight % (block->size + 1);
    uint64_t bytes = block->weight - whole - (2 * rest > block->size);
    unsigned __int128 variance = (unsigned __int128)bytes * (bytes - block->size);
    return (struct hwp_heap_amount){
        bytes,
        whole * HWP_HEAP_BLOCK + (rest * HWP_HEAP_BLOCK + block->size / 2) / (block->size + 1),
        (uint64_t)((variance + HWP_HEAP_VARIANCE_UNIT - 1) / HWP_HEAP_VARIANCE_UNIT)};
}

static void add_amount(struct hwp_heap_amount *to, struct hwp_heap_amount more, int sign)
{
    ADD(to->bytes, more.bytes * (uint64_t)sign);
    ADD(to->blocks, more.blocks * (uint64_t)sign);
    if (more.variance)
        ADD(to->variance, more.variance * (uint64_t)sign);
}

void heap_sites_count_allocation(const struct heap_block *block)
{
    if (!heap.stored || control() & HWP_CONTROL_PAUSED)
        return;
    struct hwp_heap_site *site = stored_site(block->site);
    uint32_t generation = window_generation(control());
    if (LOAD(site->generation) != generation) {
        site->allocated = (struct hwp_heap_amount){0};
        __atomic_store_n(&site->generation, generation, __ATOMIC_RELEASE);
    }
    add_amount(&site->allocated, amount_of(block), 1);
}

static uint64_t square_root(uint64_t number)
{
    if (!number)
        return 0;
    uint64_t root = 1ULL << (65 - __builtin_clzll(number)) / 2;
    for (uint64_t next; (next = (root + number / root) / 2) < root;)
        root = next;
    return root;
}

static void note_level(bool is_first)
{
    enum { TWO_DEVIATIONS = 16 }; /* twice the root of HWP_HEAP_VARIANCE_UNIT */
    uint64_t bytes = LOAD(heap.live_bytes), highest = LOAD(heap.peak_floor);
    if (!is_first && bytes <= highest)
        return;
    uint64_t floor = bytes - MIN(bytes, TWO_DEVIATIONS * square_root(LOAD(heap.variance)));
    while ((is_first || floor > highest) && !SWAP(heap.peak_floor, highest, floor))
        highest = LOAD(heap.peak_floor);
    if (is_first || floor > highest) {
        STORE(heap.stored->peak_ticks, now());
        ADD(heap.stored->peak_serial, 1);
    }
}

void heap_sites_count_live(const struct heap_block *block, int sign)
{
    if (!heap.stored)
        return;
    uint32_t generation = window_generation(control());
    if (LOAD(heap.stored->generation) != generation) {
        note_level(true);
        __atomic_store_n(&heap.stored->generation, generation, __ATOMIC_RELEASE);
    }
    struct hwp_heap_site *site = stored_site(block->site);
    uint64_t serial = LOAD(heap.stored->peak_serial);
    if (LOAD(site->peak_serial) != serial) {
        struct hwp_heap_amount live = {LOAD(site->live.bytes), LOAD(site->live.blocks),
                                       LOAD(site->live.variance)};
        site->peak = live;
        __atomic_store_n(&site->peak_serial, serial, __ATOMIC_RELEASE);
    }
    struct hwp_heap_amount amount = amount_of(block);
    add_amount(&site->live, amount, sign);
    /* In this order, another thread never sees a sample's bytes without its variance. */
    if (sign < 0)
        ADD(heap.live_bytes, -amount.bytes);
    ADD(heap.variance, amount.variance * (uint64_t)sign);
    if (sign > 0) {
        ADD(heap.live_bytes, amount.bytes);
        if (!(control() & HWP_CONTROL_PAUSED))
            note_level(false);
    }
}
