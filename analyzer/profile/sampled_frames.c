#include "analyzer/profile/sampled_frames.h"

#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>

struct known {
    void *object;
    UT_hash_handle hh;
};

/* The slot for a key, which holds NULL when it is new. */
__attribute__((format(printf, 3, 4))) static void **
slot_for(struct frame_builder *builder, struct known **table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *key = memory_vasprintf(format, args);
    va_end(args);
    struct known *known;
    HASH_FIND_STR(*table, key, known);
    if (!known) {
        struct arena *scratch = builder->scratch;
        known = arena_alloc(scratch, 1, sizeof *known);
        const char *kept = arena_strdup(scratch, key);
        HASH_ADD_KEYPTR(hh, *table, kept, strlen(kept), known);
    }
    return &known->object;
}

static const struct sampled_module *module_of(struct frame_builder *builder,
                                              const struct sample_module *from)
{
    struct samples *samples = builder->samples;
    void **slot =
        slot_for(builder, &builder->modules, "%d %s %s", from->kind, from->build_id, from->path);
    if (!*slot) {
        struct sampled_module *module = *slot = arena_alloc(builder->arena, 1, sizeof *module);
        *module = (struct sampled_module){samples->module_count, from->kind, from->path,
                                          .build_id = from->build_id};
        ARRAY_PUSH(samples->modules, samples->module_count, module);
    }
    return *slot;
}

/* The line of its declaration tells static functions of one name apart. */
static struct sampled_function *function_of(struct frame_builder *builder,
                                            const struct sampled_module *module,
                                            const struct sample_source *source)
{
    struct samples *samples = builder->samples;
    void **slot = slot_for(builder, &builder->functions, "%zu %" PRIu32 " %s", module->index,
                           source->start_line, source->name);
    if (!*slot) {
        struct sampled_function *function = *slot =
            arena_alloc(builder->arena, 1, sizeof *function);
        *function = (struct sampled_function){
            .index = samples->function_count,
            .name = source->name,
            .symbol = source->symbol,
            .file = source->file,
            .start_line = source->start_line,
            .module = module,
            .inlined = true,
        };
        ARRAY_PUSH(samples->functions, samples->function_count, function);
    }
    return *slot;
}

/* Returns the innermost. */
static const struct sampled_frame *add_frames(struct frame_builder *builder,
                                              const struct sampled_module *module,
                                              const struct sample_location *location)
{
    struct samples *samples = builder->samples;
    const struct sampled_frame *outer = NULL;
    for (size_t i = location->source_count; i--;) {
        const struct sample_source *source = &location->sources[i];
        struct sampled_function *function = function_of(builder, module, source);
        function->partly_inlined |= outer != NULL;
        if (!outer && (function->inlined || (location->measurable && !function->measurable))) {
            function->inlined = false;
            function->symbol = source->symbol;
            function->file_vaddr = location->function_vaddr;
            function->measurable = location->measurable;
        }
        struct sampled_frame *frame = arena_alloc(builder->arena, 1, sizeof *frame);
        *frame = (struct sampled_frame){samples->frame_count, function,     outer,
                                        location->file_vaddr, source->file, source->line};
        ARRAY_PUSH(samples->frames, samples->frame_count, frame);
        outer = frame;
    }
    return outer;
}

static const struct sampled_frame *add_frame_named(struct frame_builder *builder,
                                                   const struct sampled_module *module,
                                                   uint64_t file_vaddr, const char *name)
{
    const struct sample_source source = {.name = name, .symbol = "", .file = ""};
    return add_frames(
        builder, module,
        &(struct sample_location){.file_vaddr = file_vaddr, .sources = &source, .source_count = 1});
}

const struct sampled_frame *frame_builder_placeholder(struct frame_builder *builder,
                                                      const struct sampled_frame **frame,
                                                      const char *name)
{
    static const struct sample_module none = {SAMPLE_MODULE_GENERATED, "", "", SAMPLE_NONE};
    if (!*frame)
        *frame = add_frame_named(builder, module_of(builder, &none), 0, name);
    return *frame;
}

/* A location has no names if the sampler was killed before it looked them up. */
const struct sampled_frame *frame_builder_at(struct frame_builder *builder,
                                             const struct sample_set *set, uint32_t index)
{
    const struct sample_location *location = &set->locations[index];
    const struct sampled_module *module = module_of(builder, &set->modules[location->module]);
    void **slot =
        slot_for(builder, &builder->frames, "%zu %" PRIx64 " %s", module->index,
                 location->file_vaddr, location->source_count ? location->sources[0].name : "");
    if (!*slot && location->source_count) {
        *slot = (void *)add_frames(builder, module, location);
    } else if (!*slot) {
        AUTO_FREE char *file = text_utf8(text_basename(module->path));
        AUTO_FREE char *name = memory_asprintf("%s+0x%" PRIx64, file, location->file_vaddr);
        *slot = (void *)add_frame_named(builder, module, location->file_vaddr,
                                        arena_strdup(builder->arena, name));
    }
    return *slot;
}

void frame_builder_finish(struct frame_builder *builder)
{
    HASH_CLEAR(hh, builder->modules);
    HASH_CLEAR(hh, builder->functions);
    HASH_CLEAR(hh, builder->frames);
}
