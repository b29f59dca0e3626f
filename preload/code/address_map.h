/* address_map: maps each instruction that patching has added to one module to the original address
 * that it stands for, and back. A zeroed map is empty.
 *
 * One thread fills the map and publishes it, before the first jump to a trampoline is written. From
 * then on it does not change, so a signal handler may search it with no lock. */
#pragma once
#include "common/control/agent.h"
#include "common/patch/patch.h"

struct address_map {
    struct patch_origin *origins; /* by address, once published */
    uint32_t *relocated; /* the indices of those in PATCH_STATE_RELOCATED, by original address */
    size_t count, relocated_count, capacity;
    bool is_published;
};

/* The published maps, for a sampler to read from outside. */
extern struct agent_origins address_maps_published[AGENT_ORIGINS_MAX];

/* In any order. Both return false when out of memory. An entry stub of size 0 adds nothing. */
bool address_map_add(struct address_map *map, const struct patch_origin *origins, size_t count);
bool address_map_add_entry_stub(struct address_map *map, uintptr_t address, size_t size,
                                uintptr_t function);

void address_map_publish(struct address_map *map);

/* Frees the map. No thread may be in the module's code or trampolines. */
void address_map_clear(struct address_map *map);

/* NULL if `address` is in no code that patching has added. */
const struct patch_origin *address_map_find(const struct address_map *map, uintptr_t address);

/* The relocated copy of the instruction at `original`, if the patch has overwritten it; else 0. */
uintptr_t address_map_find_relocated(const struct address_map *map, uintptr_t original);
