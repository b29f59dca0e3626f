#include "analyzer/profile/heap_names.h"

#include "analyzer/recording/compact.h"
#include "analyzer/recording/member.h"
#include "common/util/util.h"

uint32_t heap_names_location(struct sample_set *set, const struct snapshot *snapshot,
                             const struct snapshot_heap_site *site, size_t frame)
{
    uint64_t address = site->addresses[frame];
    const struct snapshot_module *found = snapshot_module_at(snapshot, address, site->first_ticks);
    struct sample_module module = {found ? SAMPLE_MODULE_ELF : SAMPLE_MODULE_GENERATED,
                                   found ? found->path : "", found ? found->build_id : "",
                                   SAMPLE_NONE};
    return sample_set_location(set, sample_set_module(set, &module),
                               address - 1 - (found ? found->load_bias : 0));
}

static void look_up(struct sample_set *set, uint32_t index, struct symbolizer *symbolizer)
{
    const struct sample_location *location = &set->locations[index];
    const struct sample_module *module = &set->modules[location->module];
    const char *path = module->kind == SAMPLE_MODULE_ELF ? module->path : NULL;
    const char *problem = path ? symbolizer_problem(symbolizer, path, module->build_id) : NULL;
    if (problem) {
        AUTO_FREE char *sentence = memory_asprintf("no names for %s: %s", path, problem);
        sample_set_warn(set, sentence);
    }
    struct source_frames found =
        symbolize(symbolizer, path, module->build_id, location->file_vaddr);
    AUTO_FREE struct sample_source *sources = memory_calloc(found.count, sizeof *sources);
    for (size_t i = 0; i < found.count; i++) {
        const struct source_frame *frame = &found.frames[i];
        sources[i] = (struct sample_source){frame->name, frame->symbol ?: "", frame->file ?: "",
                                            frame->line, frame->start_line};
    }
    sample_set_name(
        set, index,
        &(struct sample_location){.sources = sources, .source_count = (uint32_t)found.count});
}

void heap_names_find(struct sample_set *set, const struct snapshot *snapshot,
                     struct symbolizer *symbolizer)
{
    const struct snapshot_heap *heap = snapshot->heap;
    const struct sample_set *stored = heap->names;
    for (size_t i = 0; stored && i < stored->location_count; i++) {
        const struct sample_location *location = &stored->locations[i];
        struct sample_module module = stored->modules[location->module];
        module.process = SAMPLE_NONE;
        uint32_t index =
            sample_set_location(set, sample_set_module(set, &module), location->file_vaddr);
        sample_set_name(set, index, location);
    }
    for (size_t i = 0; stored && i < stored->warning_count; i++)
        sample_set_warn(set, stored->warnings[i]);
    for (size_t i = 0; i < heap->site_count; i++)
        for (size_t frame = 0; frame < heap->sites[i].depth; frame++) {
            uint32_t index = heap_names_location(set, snapshot, &heap->sites[i], frame);
            if (!set->locations[index].source_count)
                look_up(set, index, symbolizer);
        }
}

/* Returns whether any has got names. */
static bool keep_names(const struct snapshots *list, struct symbolizer *symbolizer)
{
    bool has_named = false;
    for (size_t i = 0; i < list->count; i++) {
        struct snapshot *snapshot = list->items[i];
        if (!snapshot->heap || snapshot->heap->names)
            continue;
        struct sample_set set = {0};
        heap_names_find(&set, snapshot, symbolizer);
        snapshot_heap_keep_names(snapshot, &set);
        sample_set_free(&set);
        has_named = true;
    }
    return has_named;
}

void heap_names_keep(const struct snapshots *list)
{
    struct symbolizer *symbolizer = symbolizer_open();
    keep_names(list, symbolizer);
    symbolizer_close(symbolizer);
}

static void take_others(struct snapshots *list, const struct run_member *file,
                        struct snapshots *others)
{
    size_t kept = 0;
    for (size_t i = 0; i < others->count; i++) {
        struct snapshot *other = others->items[i];
        if (other->header.pid != file->header.pid || file->header.state == HWP_STATE_EXECED ||
            other->header.process_start != file->header.process_start) {
            others->items[kept++] = other;
            continue;
        }
        other->lineage = arena_strdup(&other->arena, file->lineage);
        ARRAY_PUSH(list->items, list->count, other);
    }
    others->count = kept;
}

static int store(const char *path, struct snapshots *others, struct symbolizer *symbolizer,
                 struct error *err)
{
    struct run_member old;
    if (!member_read(&old, path) || member_is_save(&old))
        return 0;
    bool is_compact = old.header.flags & HWP_HEADER_COMPACT;
    if (!is_compact && !old.header.heads[HWP_SECTION_HEAP])
        return 0;
    const struct compact_label label = {old.header.run_id, old.header.start_unix_ns,
                                        old.header.flags | (is_compact ? 0 : HWP_HEADER_FINISHED),
                                        old.program, old.lineage};
    struct snapshots list = {0};
    int status = snapshots_read(&list, path, RECORDING_ALL_PARTS, err);
    bool is_finished = status == 0 && list.items[0]->state != PROCESS_LIVE;
    size_t own_count = list.count;
    if (is_finished)
        take_others(&list, &old, others);
    if (is_finished && (keep_names(&list, symbolizer) || list.count > own_count))
        status = compact_replace(path, &label, &list, err);
    snapshots_free(&list);
    return status;
}

int heap_names_store(const struct paths *files, struct snapshots *others, struct error *err)
{
    struct symbolizer *symbolizer = symbolizer_open();
    int status = 0;
    for (size_t i = 0; i < files->count && status == 0; i++)
        status = store(files->items[i], others, symbolizer, err);
    symbolizer_close(symbolizer);
    return status ? error_prefix(err, "the heap's names are not stored") : 0;
}
