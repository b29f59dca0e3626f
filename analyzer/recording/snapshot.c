#include "analyzer/recording/compact.h"
#include "analyzer/recording/reader.h"
#include "analyzer/recording/ring.h"
#include "analyzer/recording/snapshot_heap.h"
#include "analyzer/recording/writer.h"
#include "analyzer/util/amount.h"
#include "common/control/window.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum { ATTEMPTS = 4 };

struct known_object {
    hwp_ref ref;
    void *copy;
    UT_hash_handle hh;
};

static void *recall(struct known_object *table, hwp_ref ref)
{
    struct known_object *known;
    HASH_FIND(hh, table, &ref, sizeof ref, known);
    return known ? known->copy : NULL;
}

static void *remember(struct reader *reader, struct known_object **table, hwp_ref ref, size_t size)
{
    struct known_object *known = arena_alloc(&reader->scratch, 1, sizeof *known);
    known->ref = ref;
    known->copy = arena_alloc(&reader->snapshot->arena, 1, size);
    HASH_ADD(hh, *table, ref, sizeof ref, known);
    return known->copy;
}

static const char *text_at(struct reader *reader, hwp_ref ref)
{
    return mapping_text(&reader->mapping, ref, &reader->snapshot->arena);
}

void *reader_keep(struct reader *reader, void *array, size_t count, size_t size)
{
    void *kept = arena_alloc(&reader->snapshot->arena, count, size);
    if (count)
        memcpy(kept, array, count * size);
    free(array);
    return kept;
}

static const struct snapshot_module *module_at(struct reader *reader, hwp_ref ref)
{
    struct snapshot *snapshot = reader->snapshot;
    struct snapshot_module *module = recall(reader->modules, ref);
    const struct hwp_module *file = reader_look(reader, HWP_SECTION_MODULES, ref);
    if (module || !file)
        return module;
    module = remember(reader, &reader->modules, ref, sizeof *module);
    *module = (struct snapshot_module){
        .index = snapshot->module_count,
        .path = mapping_bytes(&reader->mapping, file->path, &snapshot->arena),
        .build_id = text_at(reader, file->build_id),
        .load_bias = file->load_bias,
        .start = file->start,
        .end = file->end,
        .load_ticks = file->load_ticks,
    };
    ARRAY_PUSH(snapshot->modules, snapshot->module_count, module);
    return module;
}

struct snapshot_function *reader_known_function(struct reader *reader, hwp_ref ref)
{
    return recall(reader->functions, ref);
}

static struct snapshot_function *read_value(struct reader *reader, hwp_ref ref,
                                            const struct hwp_function *file, hwp_ref whole_ref)
{
    struct snapshot *snapshot = reader->snapshot;
    const struct hwp_function *listed = reader_look(reader, HWP_SECTION_FUNCTIONS, whole_ref);
    const struct snapshot_function *whole = listed && !(PEEK(listed->flags) & HWP_FUNCTION_VALUE)
                                                ? reader_function(reader, whole_ref)
                                                : NULL;
    if (!whole) {
        mapping_fail(&reader->mapping, ref, "the value of an argument", "has no function");
        return NULL;
    }
    struct snapshot_function *function =
        remember(reader, &reader->functions, ref, sizeof *function);
    *function = (struct snapshot_function){
        .index = snapshot->function_count,
        .ref = ref,
        .module = whole->module,
        .name = whole->name,
        .symbol = whole->symbol,
        .flags = HWP_FUNCTION_VALUE,
        .reason = "",
        .size = whole->size,
        .skip_index = UINT32_MAX,
        .file_vaddr = whole->file_vaddr,
        .spec = text_at(reader, file->symbol),
        .value = value_decode(&snapshot->arena,
                              mapping_bytes(&reader->mapping, file->name, &reader->scratch)),
    };
    ARRAY_PUSH(snapshot->functions, snapshot->function_count, function);
    return function;
}

struct snapshot_function *reader_function(struct reader *reader, hwp_ref ref)
{
    struct snapshot *snapshot = reader->snapshot;
    struct snapshot_function *function = reader_known_function(reader, ref);
    if (function)
        return function;
    const struct hwp_function *file = reader_look(reader, HWP_SECTION_FUNCTIONS, ref);
    if (!file) {
        mapping_fail(&reader->mapping, ref, "a function", "is missing");
        return NULL;
    }
    if (PEEK(file->flags) & HWP_FUNCTION_VALUE)
        return read_value(reader, ref, file, PEEK(file->whole));
    function = remember(reader, &reader->functions, ref, sizeof *function);
    *function = (struct snapshot_function){
        .index = snapshot->function_count,
        .ref = ref,
        .module = module_at(reader, file->module),
        .name = text_at(reader, file->name),
        .symbol = text_at(reader, file->symbol),
        .flags = PEEK(file->flags) & ~(uint32_t)HWP_FUNCTION_VALUE,
        .reason = text_at(reader, PEEK(file->reason)),
        .size = file->size,
        .skip_index = file->index,
        .file_vaddr = file->file_vaddr,
    };
    ARRAY_PUSH(snapshot->functions, snapshot->function_count, function);
    return function;
}

static void read_modules(struct reader *reader, hwp_ref ref)
{
    for (const struct hwp_module *file; (file = reader_take(reader, HWP_SECTION_MODULES, ref));
         ref = file->next)
        module_at(reader, ref);
}

static void read_unattributed_calls(struct reader *reader, hwp_ref ref)
{
    for (const struct hwp_function *file; (file = reader_take(reader, HWP_SECTION_FUNCTIONS, ref));
         ref = file->next) {
        uint64_t calls = mapping_count(&reader->mapping, &file->unattributed_calls);
        bool is_needed = calls || PEEK(file->flags) & (HWP_FUNCTION_NAMED | HWP_FUNCTION_TAKEN_OFF);
        struct snapshot_function *function = is_needed ? reader_function(reader, ref) : NULL;
        if (function && !reader->all_void)
            function->unattributed_calls = calls;
    }
}

static void read_notes(struct reader *reader, hwp_ref ref)
{
    struct snapshot *snapshot = reader->snapshot;
    AUTO_FREE struct snapshot_note *notes = NULL;
    size_t count = 0;
    for (const struct hwp_note *file; (file = reader_take(reader, HWP_SECTION_NOTES, ref));
         ref = file->next)
        ARRAY_PUSH(notes, count,
                   (struct snapshot_note){file->kind, text_at(reader, file->subject),
                                          text_at(reader, PEEK(file->text))});
    snapshot->notes = arena_alloc(&snapshot->arena, count, sizeof *notes);
    while (count)
        snapshot->notes[snapshot->note_count++] = notes[--count];
}

static void read_threads(struct reader *reader, hwp_ref ref)
{
    struct snapshot *snapshot = reader->snapshot;
    for (const struct hwp_thread *file; (file = reader_take(reader, HWP_SECTION_THREADS, ref));
         ref = file->next) {
        struct snapshot_thread thread = {.ref = ref};
        reader_thread(reader, file, &thread);
        mapping_shed(&reader->mapping);
        if (thread.stats_count)
            ARRAY_PUSH(snapshot->threads, snapshot->thread_count, thread);
    }
    ARRAY_SORT(snapshot->threads, snapshot->thread_count, snapshot_by_ref);
}

/* The header as it is now, which for a live writer may be later than the snapshot's. */
static struct hwp_header header_now(const struct reader *reader)
{
    struct hwp_header file, header;
    reader_copy_words(&file, reader->mapping.bytes, reader->decoder->header_bytes);
    reader->decoder->decode_header(&file, &header);
    return header;
}

/* An event can turn out to be unavailable at any time, so this comes after the figures. A writer
 * stores the reason before the flag. */
static void read_events(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    const struct hwp_header for_flags = header_now(reader);
    const struct hwp_header for_texts = header_now(reader);
    for (size_t e = 0; e < reader->event_count; e++) {
        const struct hwp_event *event = &for_texts.events[e];
        snapshot->header.events[e].flags = for_flags.events[e].flags;
        snapshot->events[e].name = text_at(reader, event->name);
        snapshot->events[e].reason = text_at(reader, event->reason);
        snapshot->events[e].remedy = text_at(reader, event->remedy);
        snapshot->events[e].method = text_at(reader, event->method);
    }
}

static void count_records(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    AUTO_FREE struct ring_chunk *chunks = NULL;
    size_t count = reader->all_void ? 0 : ring_list(&reader->mapping, &snapshot->header, &chunks);
    for (size_t i = 0; i < count; i++)
        snapshot->ring_records += chunks[i].calls;
}

static void count_overwritten(struct snapshot *snapshot)
{
    uint64_t ended = 0;
    for (size_t t = 0; t < snapshot->thread_count; t++)
        for (size_t n = 0; n < snapshot->threads[t].node_count; n++)
            if (!snapshot_is_of_value(&snapshot->threads[t], &snapshot->threads[t].nodes[n]))
                amount_add(&ended, snapshot->threads[t].nodes[n].ended);
    if (snapshot->header.ring_overflowed)
        snapshot->ring_overwritten = amount_less(ended, snapshot->ring_records);
}

/* The threads have already raised to_ticks to their last sign of life. */
static void settle_span(struct snapshot *snapshot)
{
    const struct hwp_header *header = &snapshot->header;
    bool paused = header->control & HWP_CONTROL_PAUSED;
    snapshot->from_ticks = MAX(header->window_ticks, header->start_ticks);
    snapshot->to_ticks = MAX(snapshot->to_ticks, snapshot->from_ticks);
    if (snapshot->state == PROCESS_LIVE)
        snapshot->to_ticks = MAX(snapshot->to_ticks, window_now(header));
    else
        snapshot->to_ticks = MAX(snapshot->to_ticks, header->end_ticks);
    if (snapshot->state == PROCESS_KILLED && snapshot->heap)
        snapshot->to_ticks = MAX(snapshot->to_ticks, snapshot_heap_last_ticks(snapshot->heap));
    uint64_t until =
        paused ? MIN(header->pause_start_ticks, snapshot->to_ticks) : snapshot->to_ticks;
    snapshot->active_ticks =
        amount_less(amount_less(until, snapshot->from_ticks), header->paused_ticks);
}

static enum process_state state_of(const struct hwp_header *header, int pid)
{
    if (header->state == HWP_STATE_DETACHED)
        return PROCESS_DETACHED;
    if (pid)
        return PROCESS_LIVE;
    if (header->state == HWP_STATE_RUNNING)
        return PROCESS_KILLED;
    return header->state == HWP_STATE_EXITED ? PROCESS_EXITED : PROCESS_EXECED;
}

/* Returns false when a reset came meanwhile, which leaves a mix of old and new figures. */
static bool read_all(struct reader *reader, bool with_ring)
{
    struct snapshot *snapshot = reader->snapshot;
    struct hwp_header *header = &snapshot->header;
    /* The process may have ended while we looked for it. */
    header->state = header_now(reader).state;
    header->end_ticks = header_now(reader).end_ticks;
    header->monitor_state = header_now(reader).monitor_state;
    snapshot->state = state_of(header, reader->pid);
    if (snapshot->state == PROCESS_DETACHED)
        reader->pid = 0;
    snapshot->is_for_notes = header->flags & HWP_HEADER_DROPPED && !reader->pid;
    snapshot->path = arena_strdup(&snapshot->arena, reader->mapping.path);
    snapshot->program = text_at(reader, header->program);
    snapshot->command = text_at(reader, header->command);
    snapshot->host = text_at(reader, header->host);
    snapshot->lineage = text_at(reader, header->lineage);
    snapshot->selectors = text_at(reader, header->selectors);

    if (with_ring)
        count_records(reader);
    header->control = header_now(reader).control;
    if (reader->pid)
        snapshot->read_ticks = window_now(header);
    read_threads(reader, header_now(reader).threads);
    read_unattributed_calls(reader, header_now(reader).functions);
    reader_intervals(reader, header_now(reader).intervals);
    reader_ranges(reader, header_now(reader).ranges);
    if (reader->with_stacks)
        reader_samples(reader, header_now(reader).stacks);
    snapshot_heap_read(reader, header->heads[HWP_SECTION_HEAP]);
    read_modules(reader, header_now(reader).modules);
    read_notes(reader, header_now(reader).notes);
    read_events(reader);
    settle_span(snapshot);
    const struct hwp_header latest = header_now(reader);
    reader_async(reader, latest.heads);
    if (with_ring)
        count_overwritten(snapshot);
    READER_KEEP(reader, snapshot->threads, snapshot->thread_count);
    READER_KEEP(reader, snapshot->functions, snapshot->function_count);
    READER_KEEP(reader, snapshot->modules, snapshot->module_count);
    return window_generation(header_now(reader).control) == reader->generation;
}

static int read_file(struct snapshots *list, int fd, const char *path, unsigned parts,
                     bool has_ended, struct error *err)
{
    for (int attempt = 1;; attempt++) {
        struct hwp_header header;
        int status = writer_read_header(fd, path, &header, err);
        if (status < 0)
            return status;
        if (header.flags & HWP_HEADER_COMPACT)
            return compact_read(list, fd, path, &header, parts, err);
        struct reader reader = {
            .decoder = decoder_for(header.version),
            .event_count = header.event_count,
            .pid = has_ended ? 0 : writer_find(fd, &header),
            .generation = window_generation(header.control),
            .with_stacks = parts & RECORDING_STACKS,
            .with_slowest = parts & RECORDING_SLOWEST,
            .all_void = attempt == ATTEMPTS,
        };
        if (reader.pid)
            writer_refresh_perf_counts(fd, &header);
        if (mapping_open(&reader.mapping, fd, path, err) < 0)
            return err->code;
        reader.mapping.header_bytes = header.header_bytes;
        reader.snapshot = memory_calloc(1, sizeof *reader.snapshot);
        reader.snapshot->header = header;
        reader.snapshot->references = 1;
        bool steady = read_all(&reader, parts & RECORDING_RING_COUNTS);
        HASH_CLEAR(hh, reader.functions);
        HASH_CLEAR(hh, reader.modules);
        arena_free(&reader.scratch);
        status = mapping_close(&reader.mapping);
        if (status == 0 && (steady || reader.all_void)) {
            ARRAY_PUSH(list->items, list->count, reader.snapshot);
            return 0;
        }
        snapshot_release(reader.snapshot);
        if (status < 0)
            return status;
    }
}

int snapshots_read(struct snapshots *list, const char *path, unsigned parts, struct error *err)
{
    AUTO_CLOSE int fd = writer_open(path, err);
    return fd < 0 ? fd : read_file(list, fd, path, parts, false, err);
}

int snapshots_read_ended(struct snapshots *list, int fd, const char *path, struct error *err)
{
    return read_file(list, fd, path, RECORDING_ALL_PARTS, true, err);
}

void snapshots_free(struct snapshots *list)
{
    for (size_t i = 0; i < list->count; i++)
        snapshot_release(list->items[i]);
    free(list->items);
    *list = (struct snapshots){0};
}

struct snapshot_id snapshot_id(const struct snapshot *snapshot)
{
    if (snapshot->sum.processes)
        return snapshot->sum.id;
    return (struct snapshot_id){snapshot->header.start_unix_ns, snapshot->header.pid};
}

uint32_t snapshot_generation(const struct snapshot *snapshot)
{
    return snapshot->sum.processes ? 0 : window_generation(snapshot->header.control);
}

const struct snapshot_module *snapshot_module_at(const struct snapshot *snapshot, uint64_t address,
                                                 uint64_t ticks)
{
    const struct snapshot_module *best = NULL;
    for (size_t i = 0; i < snapshot->module_count; i++) {
        const struct snapshot_module *module = snapshot->modules[i];
        if (address <= module->start || address > module->end)
            continue;
        if (!best || (module->load_ticks <= ticks &&
                      (best->load_ticks > ticks || module->load_ticks > best->load_ticks)))
            best = module;
    }
    return best;
}

int snapshot_order(const struct hwp_header *a, const struct hwp_header *b)
{
    if (a->start_unix_ns != b->start_unix_ns)
        return ORDER(a->start_unix_ns, b->start_unix_ns);
    if (a->pid != b->pid)
        return ORDER(a->pid, b->pid);
    return a->run_id != b->run_id ? ORDER(a->run_id, b->run_id)
                                  : ORDER(a->start_ticks, b->start_ticks);
}

int snapshot_by_ref(const void *a, const void *b)
{
    return ORDER(*(const hwp_ref *)a, *(const hwp_ref *)b);
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    __atomic_add_fetch(&snapshot->references, 1, __ATOMIC_RELAXED);
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || __atomic_sub_fetch(&snapshot->references, 1, __ATOMIC_ACQ_REL))
        return;
    snapshot_release(snapshot->base);
    arena_free(&snapshot->arena);
    free(snapshot);
}
