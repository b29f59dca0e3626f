/* read_process: the lists that belong to no thread: samples, and functions' intervals and
 * ranges of code. */
#include "analyzer/recording/reader.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

/* Far above the library's own limit. It keeps every walk over a profile shallow. */
enum { DEEPEST_STACK = 65536 };

bool reader_stack(struct reader *reader, hwp_ref ref, struct hwp_stack *fixed,
                  struct snapshot_stack *stack)
{
    const struct hwp_stack *file = reader_look(reader, HWP_SECTION_STACKS, ref);
    if (!file)
        return false;
    *fixed = (struct hwp_stack){0};
    size_t fixed_bytes = reader->snapshot->header.sections[HWP_SECTION_STACKS].fixed_bytes;
    reader_copy_words(fixed, file, MIN(fixed_bytes, sizeof *fixed));
    if (fixed->depth > DEEPEST_STACK)
        mapping_fail(&reader->mapping, ref, "a stack", "is impossibly deep");
    size_t before_addresses = reader_size(reader, HWP_SECTION_STACKS);
    size_t address_bytes = fixed->depth * sizeof(uint64_t);
    if (!mapping_take(&reader->mapping, ref, before_addresses + address_bytes, "a stack"))
        return false;
    *stack = (struct snapshot_stack){
        .ref = ref,
        .node = SNAPSHOT_NONE,
        .depth = fixed->depth,
        .weight = MAX(fixed->weight, 1),
        .kind = fixed->kind,
        .flags = fixed->flags,
        .detail = fixed->detail,
        .tid = fixed->tid,
        .calls = mapping_count(&reader->mapping, &file->calls),
        .first_ticks = fixed->first_ticks,
        .totals = reader_counts(reader, HWP_SECTION_STACKS, file),
        .addresses = memcpy(arena_alloc(&reader->snapshot->arena, 1, address_bytes),
                            (const char *)file + before_addresses, address_bytes),
    };
    return true;
}

void reader_samples(struct reader *reader, hwp_ref ref)
{
    struct snapshot *snapshot = reader->snapshot;
    struct hwp_stack fixed;
    for (struct snapshot_stack sample; reader_stack(reader, ref, &fixed, &sample);
         ref = fixed.next) {
        if (fixed.kind == HWP_STACK_CALLS || fixed.kind >= HWP_STACK_KIND_COUNT)
            continue;
        if (reader->all_void || fixed.generation != reader->generation) {
            sample.calls = 0;
            memset(sample.totals, 0, reader->event_count * sizeof *sample.totals);
        }
        sample.node_ref = fixed.node;
        ARRAY_PUSH(snapshot->samples, snapshot->sample_count, sample);
    }
    ARRAY_SORT(snapshot->samples, snapshot->sample_count, snapshot_by_ref);
    READER_KEEP(reader, snapshot->samples, snapshot->sample_count);
}

/* The file's list has the newest first, so pushing reverses it. */
static void push_span(struct reader *reader, const struct snapshot_span **list, uint64_t start,
                      uint64_t end)
{
    struct snapshot_span *span = arena_alloc(&reader->snapshot->arena, 1, sizeof *span);
    *span = (struct snapshot_span){*list, start, MAX(start, end)};
    *list = span;
}

void reader_intervals(struct reader *reader, hwp_ref ref)
{
    for (const struct hwp_interval *file; (file = reader_take(reader, HWP_SECTION_INTERVALS, ref));
         ref = file->next) {
        /* A parent that never called the function still knows when its children could have. */
        uint64_t end_ticks = PEEK(file->end_ticks);
        bool is_partial = end_ticks || file->start_ticks > reader->snapshot->header.start_ticks;
        struct snapshot_function *function = is_partial
                                                 ? reader_function(reader, file->function)
                                                 : reader_known_function(reader, file->function);
        if (function)
            push_span(reader, &function->intervals, file->start_ticks, end_ticks ?: UINT64_MAX);
    }
}

void reader_ranges(struct reader *reader, hwp_ref ref)
{
    for (const struct hwp_range *file; (file = reader_take(reader, HWP_SECTION_RANGES, ref));
         ref = file->next) {
        struct snapshot_function *function = reader_known_function(reader, file->function);
        if (function)
            push_span(reader, &function->ranges, file->file_vaddr, file->file_vaddr + file->size);
    }
}
