#include "preload/code/address_map.h"

#include "preload/arch/arch.h"
#include "preload/os/memory.h"

#include <string.h>

/* One mapping holds the origins, and after them the indices. */
enum { ELEMENT_BYTES = sizeof(struct patch_origin) + sizeof(uint32_t), CAPACITY_MIN = 200 };

static bool grow(struct address_map *map, size_t needed)
{
    size_t capacity = needed < CAPACITY_MIN ? CAPACITY_MIN : 2 * needed;
    struct patch_origin *origins = memory_map(capacity * ELEMENT_BYTES);
    if (!origins)
        return false;
    if (map->origins) {
        memcpy(origins, map->origins, map->count * sizeof *origins);
        memory_unmap(map->origins, map->capacity * ELEMENT_BYTES);
    }
    map->origins = origins;
    map->relocated = (uint32_t *)(origins + capacity);
    map->capacity = capacity;
    return true;
}

bool address_map_add(struct address_map *map, const struct patch_origin *origins, size_t count)
{
    if (map->count + count > map->capacity && !grow(map, map->count + count))
        return false;
    for (size_t i = 0; i < count; i++)
        map->origins[map->count++] = origins[i];
    return true;
}

bool address_map_add_entry_stub(struct address_map *map, uintptr_t address, size_t size,
                                uintptr_t function)
{
    enum { SAVE = ARCH_ENTRY_STUB_SAVE_SIZE };
    const struct patch_origin origins[] = {
        {address, SAVE, function, PATCH_STATE_SAME},
        {address + SAVE, size - SAVE, function, PATCH_STATE_STUB}};
    return !size || address_map_add(map, origins, 2);
}

/* Both sorts are Shellsort, which needs no memory and is quick on nearly sorted input. */
static size_t next_gap(size_t gap)
{
    return gap <= 1 ? 0 : gap / 3 | 1;
}

static void sort_origins(struct patch_origin *origins, size_t count)
{
    for (size_t gap = next_gap(count); gap; gap = next_gap(gap))
        for (size_t i = gap; i < count; i++) {
            struct patch_origin origin = origins[i];
            size_t at = i;
            for (; at >= gap && origins[at - gap].address > origin.address; at -= gap)
                origins[at] = origins[at - gap];
            origins[at] = origin;
        }
}

static void sort_indices(uint32_t *indices, size_t count, const struct patch_origin *origins)
{
    for (size_t gap = next_gap(count); gap; gap = next_gap(gap))
        for (size_t i = gap; i < count; i++) {
            uint32_t index = indices[i];
            size_t at = i;
            for (; at >= gap && origins[indices[at - gap]].original > origins[index].original;
                 at -= gap)
                indices[at] = indices[at - gap];
            indices[at] = index;
        }
}

struct agent_origins address_maps_published[AGENT_ORIGINS_MAX];

/* Changes the first element that has the address `old`. */
static void replace_published(uint64_t old, const struct patch_origin *origins, size_t count)
{
    for (size_t i = 0; i < AGENT_ORIGINS_MAX; i++) {
        struct agent_origins *element = &address_maps_published[i];
        uint64_t expected = old;
        if (__atomic_compare_exchange_n(&element->address, &expected, (uintptr_t)origins, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            element->count = count;
            return;
        }
    }
}

void address_map_publish(struct address_map *map)
{
    sort_origins(map->origins, map->count);
    for (size_t i = 0; i < map->count; i++)
        if (map->origins[i].state == PATCH_STATE_RELOCATED)
            map->relocated[map->relocated_count++] = (uint32_t)i;
    sort_indices(map->relocated, map->relocated_count, map->origins);
    __atomic_store_n(&map->is_published, true, __ATOMIC_RELEASE);
    replace_published(0, map->origins, map->count);
}

void address_map_clear(struct address_map *map)
{
    __atomic_store_n(&map->is_published, false, __ATOMIC_RELEASE);
    if (map->origins) {
        replace_published((uintptr_t)map->origins, NULL, 0);
        memory_unmap(map->origins, map->capacity * ELEMENT_BYTES);
    }
    *map = (struct address_map){0};
}

/* Pairs with the store in address_map_publish. */
static bool is_published(const struct address_map *map)
{
    return __atomic_load_n(&map->is_published, __ATOMIC_ACQUIRE);
}

const struct patch_origin *address_map_find(const struct address_map *map, uintptr_t address)
{
    for (size_t low = 0, high = is_published(map) ? map->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct patch_origin *origin = &map->origins[middle];
        uintptr_t start = origin->address;
        if (address < start)
            high = middle;
        else if (address - start >= origin->size)
            low = middle + 1;
        else
            return origin;
    }
    return NULL;
}

uintptr_t address_map_find_relocated(const struct address_map *map, uintptr_t original)
{
    for (size_t low = 0, high = is_published(map) ? map->relocated_count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct patch_origin *origin = &map->origins[map->relocated[middle]];
        if (original < origin->original)
            high = middle;
        else if (original > origin->original)
            low = middle + 1;
        else
            return origin->address;
    }
    return 0;
}
