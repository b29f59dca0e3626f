#include "analyzer/unwind/address_space.h"

#include "analyzer/unwind/namer.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "common/patch/image.h"

struct address_space *address_space_open(struct unwinder *unwinder, pid_t pid, uint32_t process)
{
    struct address_space *space = memory_calloc(1, sizeof *space);
    *space = (struct address_space){.unwinder = unwinder,
                                    .id = ++unwinder->space_count,
                                    .pid = pid,
                                    .process = process,
                                    .generated_module = SAMPLE_NONE};
    return space;
}

struct address_space *address_space_fork(const struct address_space *parent, pid_t pid,
                                         uint32_t process)
{
    struct address_space *space = address_space_open(parent->unwinder, pid, process);
    space->is_told = parent->is_told;
    for (size_t i = 0; i < parent->region_count; i++)
        ARRAY_PUSH(space->regions, space->region_count, parent->regions[i]);
    return space;
}

void address_space_close(struct address_space *space)
{
    if (!space)
        return;
    own_code_free(&space->own);
    free(space->regions);
    free(space);
}

const struct code_region *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t below =
        sorted_below(space->regions, space->region_count, sizeof *space->regions, address + 1);
    return below && address < space->regions[below - 1].end ? &space->regions[below - 1] : NULL;
}

static struct code_region region_of(struct address_space *space, const struct code_mapping *mapping)
{
    struct code_file *file = code_files_find(&space->unwinder->files, space->pid, mapping);
    return (struct code_region){mapping->start,
                                mapping->end,
                                file,
                                file ? code_file_bias(file, mapping) : 0,
                                mapping->start - mapping->file_offset,
                                mapping->inode};
}

void address_space_map(struct address_space *space, const struct code_mapping *mapping)
{
    space->is_told = true;
    if (mapping->start >= mapping->end)
        return;
    struct code_region added = region_of(space, mapping), *regions = NULL;
    size_t count = 0;
    for (size_t i = 0; i < space->region_count && space->regions[i].start < added.start; i++) {
        struct code_region before = space->regions[i];
        before.end = before.end < added.start ? before.end : added.start;
        ARRAY_PUSH(regions, count, before);
    }
    ARRAY_PUSH(regions, count, added);
    for (size_t i = 0; i < space->region_count; i++) {
        struct code_region after = space->regions[i];
        after.start = after.start > added.end ? after.start : added.end;
        if (after.start < after.end)
            ARRAY_PUSH(regions, count, after);
    }
    free(space->regions);
    space->regions = regions;
    space->region_count = count;
}

struct reading {
    struct address_space *space;
    struct code_region *regions;
    size_t count;
};

static bool take_line(const struct procfs_map *map, void *context)
{
    struct reading *reading = context;
    /* A file that changes while it is read may repeat a line. */
    if (reading->count && map->start < reading->regions[reading->count - 1].end)
        return false;
    const struct code_mapping mapping = {map->start, map->end, map->offset, map->inode, map->path};
    const struct code_region *old = address_space_find(reading->space, map->start);
    bool is_unchanged = old && old->start == map->start && old->end == map->end &&
                        old->inode == map->inode && old->file_start == map->start - map->offset;
    ARRAY_PUSH(reading->regions, reading->count,
               is_unchanged ? *old : region_of(reading->space, &mapping));
    return false;
}

void address_space_read_maps(struct address_space *space)
{
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_first = !space->maps_read_ns;
    const struct code_files *files = &space->unwinder->files;
    unsigned file_count = HASH_COUNT(files->by_key);
    struct reading reading = {.space = space};
    procfs_find_code(space->pid, take_line, &reading);
    if (reading.count) {
        free(space->regions);
        space->regions = reading.regions;
        space->region_count = reading.count;
    }
    space->maps_read_ns = clock_now_ns();
    /* Opening a file costs far more than the reading, and the next reading will not repeat it. */
    if (!is_first && HASH_COUNT(files->by_key) == file_count)
        space->maps_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

bool address_space_refresh(struct address_space *space, bool is_missing)
{
    /* These keep the reading to 0.5% of a CPU, and to 10% while addresses are missing. */
    enum { ROUTINE_FACTOR = 200, MISSING_FACTOR = 10 };
    if (space->is_told || clock_now_ns() - space->maps_read_ns <
                              space->maps_cost_ns * (is_missing ? MISSING_FACTOR : ROUTINE_FACTOR))
        return false;
    address_space_read_maps(space);
    return true;
}

uint32_t address_space_generated_module(struct address_space *space)
{
    if (space->generated_module == SAMPLE_NONE) {
        const struct sample_module module = {SAMPLE_MODULE_GENERATED, "[generated code]", "",
                                             space->process};
        space->generated_module = sample_set_module(space->unwinder->set, &module);
        namer_add_generated(space->unwinder->namer, space->generated_module, space->pid,
                            space->process);
    }
    return space->generated_module;
}
