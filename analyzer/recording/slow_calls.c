#include "analyzer/recording/slow_calls.h"

#include "analyzer/recording/adder.h"
#include "analyzer/recording/packer.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_CALLS_IN_SUM = 8 * HWP_KEPT_CALLS }; /* of one function and thread */

static const char DETAILS[] = "the details of a slow call";

struct hwp_call_details *slow_calls_copy_details(struct reader *reader, hwp_ref ref)
{
    const struct hwp_call_details *file =
        mapping_look(&reader->mapping, ref, sizeof *file, DETAILS);
    uint32_t capacity = file ? PEEK(file->capacity) : 0;
    if (file && (capacity < sizeof *file || capacity > HWP_DETAILS_BYTES_MAX))
        mapping_fail(&reader->mapping, ref, DETAILS, "have an impossible size");
    if (!mapping_take(&reader->mapping, ref, capacity, DETAILS))
        return NULL;
    struct hwp_call_details *copy = memory_calloc(capacity + 1, 1); /* the last string ends */
    reader_copy_words(copy, file, capacity);
    copy->capacity = capacity;
    return copy;
}

static void read_callee(struct reader *reader, const struct hwp_callee *from,
                        struct snapshot_call *call)
{
    uint64_t *values = arena_alloc(&reader->snapshot->arena, reader->event_count, sizeof *values);
    for (size_t e = 0; e < reader->event_count; e++)
        values[e] = MIN(from->value[e], AMOUNT_MAX);
    const struct snapshot_function *function = reader_function(reader, from->function);
    if (function && from->parent <= call->callee_count)
        call->callees[call->callee_count++] =
            (struct snapshot_callee){function, from->parent ? from->parent - 1U : SNAPSHOT_NONE,
                                     from->missing, MIN(from->calls, AMOUNT_MAX), values};
}

void slow_calls_read_details(struct reader *reader, hwp_ref ref,
                             const struct hwp_call_details *details, struct snapshot_call *call)
{
    struct arena *arena = &reader->snapshot->arena;
    const char *at = (const char *)(details + 1), *end = (const char *)details + details->capacity;
    size_t callee_bytes = hwp_callee_bytes(reader->event_count);
    if (details->callee_count * callee_bytes > (size_t)(end - at) ||
        details->argument_count > HWP_ARGUMENTS) {
        mapping_fail(&reader->mapping, ref, DETAILS, "do not fit their size");
        return;
    }
    call->details_flags = details->flags;
    call->callees = arena_alloc(arena, details->callee_count, sizeof *call->callees);
    for (uint32_t i = 0; i < details->callee_count; i++, at += callee_bytes)
        read_callee(reader, (const void *)at, call);
    call->arguments = arena_alloc(arena, details->argument_count, sizeof *call->arguments);
    while (call->argument_count < details->argument_count && at < end) {
        const char *spec = at, *value = spec + strlen(spec) + 1;
        if (value >= end)
            break;
        call->arguments[call->argument_count++] = (struct snapshot_argument){
            text_utf8_in(arena, arena_strdup(arena, spec)), value_decode(arena, value)};
        at = value + strlen(value) + 1;
    }
}

void slow_calls_pack_value(struct packer *packer, struct value *value)
{
    PACK_NUMBER(packer, value->kind);
    packer_text(packer, &value->text);
    packer_require(packer, value->kind < VALUE_KIND_COUNT);
}

static void pack_argument(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_argument *argument = element;
    packer_text(packer, &argument->spec);
    slow_calls_pack_value(packer, &argument->value);
}

static void pack_callee(struct packer *packer, void *element, size_t index)
{
    struct snapshot_callee *callee = element;
    const struct snapshot *snapshot = packer->snapshot;
    uint32_t function = callee->function ? (uint32_t)callee->function->index : 0;
    packer_required_index(packer, &function, snapshot->function_count);
    if (!packer->failed)
        callee->function = snapshot->functions[function];
    packer_optional_index(packer, &callee->parent, index);
    PACK_NUMBER(packer, callee->missing);
    packer_figure(packer, &callee->calls);
    callee->values =
        packer_room(packer, callee->values, snapshot->header.event_count, sizeof *callee->values);
    for (size_t e = 0; e < snapshot->header.event_count; e++)
        packer_figure(packer, &callee->values[e]);
}

void slow_calls_pack(struct packer *packer, struct snapshot_call *call)
{
    PACK_NUMBER(packer, call->pid);
    PACK_NUMBER(packer, call->tid);
    PACK_NUMBER(packer, call->goroutine);
    PACK_NUMBER(packer, call->details_flags);
    PACK_OBJECTS(packer, call->arguments, call->argument_count, pack_argument);
    PACK_OBJECTS(packer, call->callees, call->callee_count, pack_callee);
    packer_require(packer, call->callee_count <= HWP_DETAILS_BYTES_MAX / sizeof(struct hwp_callee));
}

void slow_calls_add(struct adder *adder, struct snapshot_call *call)
{
    struct arena *arena = &adder->sum->arena;
    const struct hwp_header *header = &adder->sum->header;
    const struct snapshot_call from = *call;
    call->arguments = arena_alloc(arena, from.argument_count, sizeof *call->arguments);
    for (size_t i = 0; i < from.argument_count; i++)
        call->arguments[i] = (struct snapshot_argument){
            arena_strdup(arena, from.arguments[i].spec),
            {from.arguments[i].value.kind, arena_strdup(arena, from.arguments[i].value.text)}};
    call->callees = arena_alloc(arena, from.callee_count, sizeof *call->callees);
    for (size_t i = 0; i < from.callee_count; i++) {
        struct snapshot_callee *callee = &call->callees[i];
        *callee = from.callees[i];
        callee->function = adder->functions[callee->function->index];
        callee->values = arena_alloc(arena, header->event_count, sizeof *callee->values);
        for (size_t e = 0; e < header->event_count; e++)
            callee->values[e] = adder_value(adder, e, from.callees[i].values[e]);
    }
}

static int slowest_first(const void *left, const void *right)
{
    const struct snapshot_call *a = left, *b = right;
    return ORDER(b->values[0], a->values[0]) ?: ORDER(a->end_ticks, b->end_ticks);
}

/* A window of a sum runs from some instant up to now. So a call can be among a window's slowest
 * only if fewer than HWP_KEPT_CALLS slower ones have ended after it. Of n calls, that leaves about
 * HWP_KEPT_CALLS * ln(n / HWP_KEPT_CALLS). */
void slow_calls_prune(struct snapshot_thread *thread)
{
    AUTO_FREE struct survivors {
        size_t count;
        uint64_t *ends;
    } *by_stats = memory_calloc(thread->stats_count, sizeof *by_stats);
    ARRAY_SORT(thread->slowest, thread->slowest_count, slowest_first);
    size_t kept = 0;
    for (size_t i = 0; i < thread->slowest_count; i++) {
        const struct snapshot_call *call = &thread->slowest[i];
        struct survivors *slower = &by_stats[thread->nodes[call->node].stats];
        size_t later = 0;
        for (size_t s = 0; s < slower->count; s++)
            later += slower->ends[s] >= call->end_ticks;
        if (later < HWP_KEPT_CALLS && slower->count < MOST_CALLS_IN_SUM) {
            ARRAY_PUSH(slower->ends, slower->count, call->end_ticks);
            thread->slowest[kept++] = *call;
        }
    }
    thread->slowest_count = kept;
    for (size_t i = 0; i < thread->stats_count; i++)
        free(by_stats[i].ends);
}
