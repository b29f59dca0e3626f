/* Each function here both writes and reads its object; see packer.h. Reading checks
 * all that the reader of an ordinary recording guarantees. */
#include "analyzer/recording/packing.h"

#include "analyzer/recording/sample_packing.h"
#include "analyzer/recording/slow_calls.h"
#include "analyzer/recording/slow_waits.h"
#include "analyzer/recording/snapshot_heap.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum { DEEPEST_PATH = 4096, DEEPEST_STACK = 65536 };

static uint64_t *by_event(struct packer *packer, const uint64_t *old)
{
    size_t count = packer->snapshot->header.event_count;
    uint64_t *values = packer_room(packer, old, count, sizeof *values);
    for (size_t e = 0; e < count; e++)
        packer_figure(packer, &values[e]);
    return values;
}

/* ---- What is measured ---- */

static void pack_module(struct packer *packer, void *element, size_t index)
{
    struct snapshot_module **slot = element,
                           *module = *slot = packer_room(packer, *slot, 1, sizeof **slot);
    module->index = index;
    packer_string(packer, &module->path);
    packer_text(packer, &module->build_id);
    PACK_NUMBER(packer, module->load_bias);
    PACK_NUMBER(packer, module->start);
    PACK_NUMBER(packer, module->end);
    PACK_NUMBER(packer, module->load_ticks);
}

static void pack_spans(struct packer *packer, const struct snapshot_span **link)
{
    size_t count = 0;
    for (const struct snapshot_span *span = *link; span; span = span->next)
        count++;
    for (count = packer_list_length(packer, count); count; count--) {
        struct snapshot_span *span = packer_room(packer, *link, 1, sizeof *span);
        PACK_NUMBER(packer, span->start);
        PACK_NUMBER(packer, span->end);
        packer_require(packer, span->start <= span->end);
        *link = span;
        link = &span->next;
    }
}

static void pack_function(struct packer *packer, void *element, size_t index)
{
    struct snapshot_function **slot = element;
    struct snapshot_function *function = *slot = packer_room(packer, *slot, 1, sizeof **slot);
    function->index = index;
    PACK_NUMBER(packer, function->ref);
    uint32_t module = function->module ? (uint32_t)function->module->index : SNAPSHOT_NONE;
    packer_optional_index(packer, &module, packer->snapshot->module_count);
    if (module != SNAPSHOT_NONE && !packer->failed)
        function->module = packer->snapshot->modules[module];
    packer_text(packer, &function->name);
    packer_text(packer, &function->symbol);
    packer_text(packer, &function->reason);
    PACK_NUMBER(packer, function->flags);
    PACK_NUMBER(packer, function->size);
    PACK_NUMBER(packer, function->file_vaddr);
    packer_figure(packer, &function->unattributed_calls);
    pack_spans(packer, &function->intervals);
    pack_spans(packer, &function->ranges);
    if (!(function->flags & HWP_FUNCTION_VALUE))
        return;
    packer_text(packer, &function->spec);
    slow_calls_pack_value(packer, &function->value);
}

static void pack_note(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_note *note = element;
    PACK_NUMBER(packer, note->kind);
    packer_text(packer, &note->subject);
    packer_text(packer, &note->text);
}

/* ---- A thread's figures ---- */

static void pack_histogram(struct packer *packer, struct snapshot_histogram *histogram)
{
    PACK_NUMBER(packer, histogram->min);
    PACK_NUMBER(packer, histogram->max);
    histogram->bin_count = packer_list_length(packer, histogram->bin_count);
    histogram->bins =
        packer_room(packer, histogram->bins, histogram->bin_count, sizeof(struct bin));
    for (size_t i = 0, least = 0; i < histogram->bin_count; i++) {
        struct bin *bin = &histogram->bins[i];
        bin->value = least + packer_number(packer, bin->value - least);
        packer_figure(packer, &bin->calls);
        packer_require(packer, bin->calls && bin->value >= least &&
                                   bin->value < (size_t)HWP_ROWS * HWP_BUCKETS);
        least = bin->value + 1;
    }
}

static void pack_estimate(struct packer *packer, const struct snapshot_estimate **slot)
{
    if (!packer_number(packer, *slot != NULL))
        return;
    struct snapshot_estimate *estimate = packer_room(packer, *slot, 1, sizeof *estimate);
    packer_real(packer, &estimate->weight);
    packer_real(packer, &estimate->samples);
    for (size_t e = 0; e < packer->snapshot->header.event_count; e++) {
        packer_real(packer, &estimate->sum[e]);
        packer_real(packer, &estimate->square[e]);
    }
    *slot = estimate;
}

static void pack_stats(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_stats *stats = element;
    const struct snapshot *snapshot = packer->snapshot;
    PACK_NUMBER(packer, stats->ref);
    uint32_t function = stats->function ? (uint32_t)stats->function->index : 0;
    packer_required_index(packer, &function, snapshot->function_count);
    if (!packer->failed)
        stats->function = snapshot->functions[function];
    packer_figure(packer, &stats->unmeasured);
    packer_figure(packer, &stats->skipped);
    pack_estimate(packer, &stats->estimate);
    stats->by_event =
        packer_room(packer, stats->by_event, snapshot->header.event_count, sizeof *stats->by_event);
    for (size_t e = 0; e < snapshot->header.event_count; e++) {
        packer_figure(packer, &stats->by_event[e].partial);
        pack_histogram(packer, &stats->by_event[e].ended);
    }
}

static void pack_node(struct packer *packer, void *element, size_t index)
{
    struct snapshot_node *node = element;
    PACK_NUMBER(packer, node->ref);
    PACK_NUMBER(packer, node->flags);
    packer_required_index(packer, &node->stats, packer->thread->stats_count);
    packer_optional_index(packer, &node->parent, index);
    packer_optional_index(packer, &node->caller, packer->thread->stats_count);
    packer_figure(packer, &node->open);
    packer_figure(packer, &node->ended);
    if (!(node->flags & SNAPSHOT_NODE_ASYNC))
        node->calls = amount_sum(node->open, node->ended);
    packer_figure(packer, &node->unwound);
    packer_figure(packer, &node->resumed);
    PACK_NUMBER(packer, node->open_missing);
    PACK_NUMBER(packer, node->open_stale);
    PACK_NUMBER(packer, node->open_early);
    node->total = by_event(packer, node->total);
    node->ended_total = by_event(packer, node->ended_total);
    if (packer_number(packer, node->open_partial != NULL))
        node->open_partial = by_event(packer, node->open_partial);
    if (!(node->flags & SNAPSHOT_NODE_ASYNC))
        return;
    packer_figure(packer, &node->calls);
    packer_figure(packer, &node->polls);
    packer_figure(packer, &node->wait);
    packer_figure(packer, &node->self_wait);
}

static bool has_shallow_paths(const struct snapshot_thread *thread)
{
    AUTO_FREE uint32_t *depths = memory_calloc(thread->node_count, sizeof *depths);
    for (size_t i = 0; i < thread->node_count; i++) {
        uint32_t parent = thread->nodes[i].parent;
        if (parent != SNAPSHOT_NONE && (depths[i] = depths[parent] + 1) > DEEPEST_PATH)
            return false;
    }
    return true;
}

/* Of a thread, or without one a sample. */
static void pack_stack(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_stack *stack = element;
    PACK_NUMBER(packer, stack->ref);
    packer_optional_index(packer, &stack->node, packer->thread ? packer->thread->node_count : 0);
    PACK_NUMBER(packer, stack->node_ref);
    PACK_NUMBER(packer, stack->weight);
    PACK_NUMBER(packer, stack->kind);
    PACK_NUMBER(packer, stack->flags);
    PACK_NUMBER(packer, stack->tid);
    PACK_NUMBER(packer, stack->detail);
    packer_figure(packer, &stack->calls);
    PACK_NUMBER(packer, stack->first_ticks);
    stack->totals = by_event(packer, stack->totals);
    stack->depth = (uint32_t)packer_list_length(packer, stack->depth);
    uint64_t *addresses = packer_room(packer, stack->addresses, stack->depth, sizeof *addresses);
    for (size_t i = 0; i < stack->depth; i++)
        PACK_NUMBER(packer, addresses[i]);
    stack->addresses = addresses;
    packer_require(packer, stack->weight && stack->depth <= DEEPEST_STACK &&
                               stack->kind < HWP_STACK_KIND_COUNT &&
                               (!packer->thread || stack->node != SNAPSHOT_NONE));
}

static void pack_call(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_call *call = element;
    packer_required_index(packer, &call->node, packer->thread->node_count);
    packer_optional_index(packer, &call->stack, packer->thread->stack_count);
    PACK_NUMBER(packer, call->flags);
    PACK_NUMBER(packer, call->missing);
    PACK_NUMBER(packer, call->end_ticks);
    PACK_NUMBER(packer, call->elapsed_ticks);
    call->values = by_event(packer, call->values);
    slow_calls_pack(packer, call);
    slow_waits_pack(packer, call);
}

static void pack_thread(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_thread *thread = element;
    packer->thread = thread;
    PACK_NUMBER(packer, thread->ref);
    PACK_NUMBER(packer, thread->tid);
    PACK_NUMBER(packer, thread->lives);
    PACK_NUMBER(packer, thread->ended);
    packer_text(packer, &thread->name);
    PACK_NUMBER(packer, thread->first_ticks);
    PACK_NUMBER(packer, thread->last_ticks);
    PACK_NUMBER(packer, thread->read_ticks);
    PACK_OBJECTS(packer, thread->stats, thread->stats_count, pack_stats);
    PACK_OBJECTS(packer, thread->nodes, thread->node_count, pack_node);
    PACK_OBJECTS(packer, thread->stacks, thread->stack_count, pack_stack);
    PACK_OBJECTS(packer, thread->slowest, thread->slowest_count, pack_call);
    packer_require(packer, !packer->failed && thread->lives && has_shallow_paths(thread));
    packer->thread = NULL;
}

/* ---- A snapshot ---- */

static void pack_chunk(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct ring_chunk *chunk = element;
    packer_figure(packer, &chunk->offset);
    PACK_NUMBER(packer, chunk->stored_bytes);
    PACK_NUMBER(packer, chunk->bytes);
    PACK_NUMBER(packer, chunk->calls);
    packer_require(packer, chunk->stored_bytes != 0);
}

static void pack_sum(struct packer *packer, struct snapshot_sum *sum)
{
    packer_figure(packer, &sum->processes);
    PACK_NUMBER(packer, sum->id.start_unix_ns);
    packer_figure(packer, &sum->forgotten);
    sum->member_count = packer_list_length(packer, sum->member_count);
    sum->members = packer_room(packer, sum->members, sum->member_count, sizeof *sum->members);
    for (size_t i = 0; i < sum->member_count; i++) {
        PACK_NUMBER(packer, sum->members[i].id.start_unix_ns);
        PACK_NUMBER(packer, sum->members[i].id.pid);
        PACK_NUMBER(packer, sum->members[i].generation);
        PACK_NUMBER(packer, sum->members[i].name_hash);
    }
}

static bool pack_header(struct packer *packer, struct hwp_header *header)
{
    memmove(header, packer_blob(packer, header, sizeof *header, sizeof *header), sizeof *header);
    return packer_require(
        packer, header->version >= 1 && header->version <= HWP_VERSION &&
                    header->ticks_per_second >= 1000 && header->ticks_per_second < 1ULL << 34 &&
                    header->event_count >= 1 && header->event_count <= HWP_MAX_EVENTS &&
                    reader_find_bad_event(header) == header->event_count);
}

static void pack_snapshot(struct packer *packer, struct snapshot *snapshot)
{
    packer->snapshot = snapshot;
    packer->arena = &snapshot->arena;
    if (!pack_header(packer, &snapshot->header))
        return;
    packer_text(packer, &snapshot->program);
    packer_text(packer, &snapshot->command);
    packer_text(packer, &snapshot->host);
    packer_text(packer, &snapshot->selectors);
    packer_text(packer, &snapshot->lineage);
    PACK_NUMBER(packer, snapshot->state);
    PACK_NUMBER(packer, snapshot->is_for_notes);
    PACK_NUMBER(packer, snapshot->is_window);
    for (size_t e = 0; e < snapshot->header.event_count; e++) {
        packer_text(packer, &snapshot->events[e].name);
        packer_text(packer, &snapshot->events[e].reason);
        packer_text(packer, &snapshot->events[e].remedy);
        packer_text(packer, &snapshot->events[e].method);
    }
    PACK_NUMBER(packer, snapshot->from_ticks);
    PACK_NUMBER(packer, snapshot->to_ticks);
    PACK_NUMBER(packer, snapshot->active_ticks);
    PACK_NUMBER(packer, snapshot->read_ticks);
    packer_figure(packer, &snapshot->ring_records);
    packer_figure(packer, &snapshot->ring_overwritten);
    packer_require(packer,
                   snapshot->state < PROCESS_SAVED && snapshot->from_ticks <= snapshot->to_ticks);
    PACK_OBJECTS(packer, snapshot->modules, snapshot->module_count, pack_module);
    PACK_OBJECTS(packer, snapshot->functions, snapshot->function_count, pack_function);
    PACK_OBJECTS(packer, snapshot->notes, snapshot->note_count, pack_note);
    PACK_OBJECTS(packer, snapshot->threads, snapshot->thread_count, pack_thread);
    PACK_OBJECTS(packer, snapshot->samples, snapshot->sample_count, pack_stack);
    snapshot_heap_pack(packer);
    PACK_OBJECTS(packer, snapshot->chunks, snapshot->chunk_count, pack_chunk);
    pack_sum(packer, &snapshot->sum);
    sample_packing(packer, &snapshot->sampled);
}

uint8_t *packing_write(struct snapshot *const *snapshots, size_t count, size_t *size)
{
    struct packer packer = {0};
    packer_list_length(&packer, count);
    for (size_t i = 0; i < count; i++) {
        struct packed_object object = packer_begin_object(&packer);
        pack_snapshot(&packer, snapshots[i]);
        packer_end_object(&packer, object);
    }
    *size = packer.size;
    return packer.out;
}

bool packing_read(struct snapshots *list, const uint8_t *bytes, size_t size)
{
    struct packer packer = {.reads = true, .in = {bytes, bytes + size}};
    for (size_t left = packer_list_length(&packer, 0); left && !packer.failed; left--) {
        struct snapshot *snapshot = memory_calloc(1, sizeof *snapshot);
        *snapshot = (struct snapshot){.path = "", .is_compact = true, .references = 1};
        ARRAY_PUSH(list->items, list->count, snapshot);
        struct packed_object object = packer_begin_object(&packer);
        pack_snapshot(&packer, snapshot);
        packer_end_object(&packer, object);
    }
    return !packer.failed;
}
