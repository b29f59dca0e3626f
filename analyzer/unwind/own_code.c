#include "analyzer/unwind/own_code.h"

#include "analyzer/unwind/address_space.h"
#include "analyzer/unwind/process_memory.h"
#include "analyzer/util/clock.h"
#include "common/util/util.h"

#include <signal.h>

enum {
    ORIGINS_MAX = 1 << 24,
    SMALL_TABLE_ORIGINS = 4096,
    /* How long an answer is believed: that there is no core, no trampoline, or this trampoline. */
    NO_CORE_NS = 20000000,
    NO_ORIGIN_NS = 2000000,
    ORIGIN_NS = 100000000,
};

struct origin_table {
    struct agent_origins source;
    struct patch_origin *origins;
};

struct known_thunk {
    UT_hash_handle hh;
    uint64_t slot, return_address;
    uint64_t read_ns; /* an injected core forgets its thunks when it detaches */
};

static bool read_interface(struct own_code *own, pid_t tid, const struct code_region *core)
{
    if (!core->file->elf.elf)
        return false;
    uint64_t address = core->bias + core->file->elf.header->e_entry;
    struct agent_interface interface;
    if (address == own->interface_address)
        return true;
    /* Until the loader has relocated the library, the pool seems to lie elsewhere. */
    if (!process_memory_get(tid, address, &interface, sizeof interface) ||
        strncmp(interface.version, PROTOCOL_VERSION, sizeof interface.version) != 0 ||
        !interface.thunk_bytes ||
        !elf_file_is_code(&core->file->elf, (uint64_t)interface.thunks - core->bias))
        return false;
    own->interface = interface;
    own->interface_address = address;
    return true;
}

bool own_code_find_thunk(struct own_code *own, pid_t tid, const struct code_region *core,
                         uint64_t address, uint64_t *offset, uint64_t *return_address)
{
    if (!read_interface(own, tid, core))
        return false;
    const struct agent_interface *interface = &own->interface;
    uint64_t distance = address - (uint64_t)interface->thunks;
    if (distance / interface->thunk_bytes >= interface->thunk_count)
        return false;
    uint64_t slot = (uint64_t)interface->thunk_slots +
                    distance / interface->thunk_bytes * sizeof *return_address;
    struct known_thunk *thunk;
    HASH_FIND(hh, own->thunks, &slot, sizeof slot, thunk);
    if (!thunk) {
        thunk = memory_calloc(1, sizeof *thunk);
        thunk->slot = slot;
        HASH_ADD(hh, own->thunks, slot, sizeof slot, thunk);
    }
    uint64_t now_ns = clock_now_ns(), value;
    if ((!thunk->return_address || now_ns - thunk->read_ns > ORIGIN_NS) &&
        process_memory_get(tid, slot, &value, sizeof value) && value) {
        thunk->return_address = value;
        thunk->read_ns = now_ns;
    }
    *offset = distance % interface->thunk_bytes;
    *return_address = thunk->return_address;
    return true;
}

static void seek_core(struct address_space *space, pid_t tid)
{
    for (size_t i = 0; i < space->region_count; i++) {
        struct code_region *region = &space->regions[i];
        /* perf does not tell that the mapping's first pages have been taken away. */
        const uint64_t starts[] = {region->start, (region->start | (INJECTED_ALIGNMENT - 1)) + 1};
        for (size_t k = 0; !region->file && k < COUNT_OF(starts) && starts[k] < region->end; k++) {
            region->file = code_files_find_injected(&space->unwinder->files, tid, starts[k]);
            region->bias = starts[k];
        }
        if (region->file && region->file->is_hwprof)
            read_interface(&space->own, tid, region);
    }
}

static void free_tables(struct own_code *own)
{
    for (size_t i = 0; i < own->table_count; i++)
        free(own->tables[i].origins);
    free(own->tables);
}

/* A small table is always read again, since another selection may give one of the same size. */
static struct patch_origin *read_table(struct own_code *own, pid_t tid, struct agent_origins source)
{
    struct patch_origin *origins;
    for (size_t i = 0; source.count > SMALL_TABLE_ORIGINS && i < own->table_count; i++) {
        struct origin_table *old = &own->tables[i];
        if (old->source.address == source.address && old->source.count == source.count) {
            origins = old->origins;
            *old = (struct origin_table){0};
            return origins;
        }
    }
    origins = memory_calloc(source.count, sizeof *origins);
    if (process_memory_get(tid, source.address, origins, source.count * sizeof *origins))
        return origins;
    free(origins);
    return NULL;
}

static void read_tables(struct own_code *own, pid_t tid)
{
    struct agent_origins sources[AGENT_ORIGINS_MAX];
    if (!process_memory_get(tid, (uint64_t)own->interface.origins, sources, sizeof sources))
        return;
    struct origin_table *tables = NULL;
    size_t count = 0;
    uint64_t room = ORIGINS_MAX;
    for (size_t i = 0; i < AGENT_ORIGINS_MAX; i++) {
        struct patch_origin *origins = sources[i].address && sources[i].count <= room
                                           ? read_table(own, tid, sources[i])
                                           : NULL;
        if (origins) {
            room -= sources[i].count;
            ARRAY_PUSH(tables, count, (struct origin_table){sources[i], origins});
        }
    }
    if (!count) /* after a detach, the last samples still need the old ones */
        return;
    free_tables(own);
    own->tables = tables;
    own->table_count = count;
}

static int origin_holds(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct patch_origin *origin = element;
    uint64_t start = origin->address;
    return (address >= start + origin->size) - (address < start);
}

static const struct patch_origin *known_origin(const struct own_code *own, uint64_t address)
{
    const struct patch_origin *origin = NULL;
    for (size_t i = 0; !origin && i < own->table_count; i++)
        origin = bsearch(&address, own->tables[i].origins, own->tables[i].source.count,
                         sizeof *origin, origin_holds);
    return origin;
}

/* The sampled thread may have ended since, as the one that starts an injected core soon does. */
static pid_t live_thread(const struct address_space *space, pid_t tid)
{
    return kill(tid, 0) == 0 ? tid : space->pid;
}

const struct patch_origin *own_code_find_origin(struct address_space *space, pid_t tid,
                                                uint64_t address)
{
    struct own_code *own = &space->own;
    uint64_t now_ns = clock_now_ns();
    const struct patch_origin *origin = known_origin(own, address);
    if (!origin && now_ns - own->sought_ns > NO_CORE_NS) {
        own->sought_ns = now_ns;
        seek_core(space, live_thread(space, tid));
    }
    if (!own->interface_address ||
        now_ns - own->origins_read_ns < (origin ? ORIGIN_NS : NO_ORIGIN_NS))
        return origin;
    own->origins_read_ns = now_ns;
    read_tables(own, live_thread(space, tid));
    return known_origin(own, address);
}

void own_code_free(struct own_code *own)
{
    free_tables(own);
    struct known_thunk *thunk = own->thunks;
    HASH_CLEAR(hh, own->thunks);
    while (thunk) {
        struct known_thunk *next = thunk->hh.next;
        free(thunk);
        thunk = next;
    }
}
