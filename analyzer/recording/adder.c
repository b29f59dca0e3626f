#include "analyzer/recording/adder.h"

#include "analyzer/recording/snapshot_heap.h"
#include "common/control/window.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_WARNINGS = 100, MOST_INTERVALS = 32, MOST_VALUES = 1024 };

/* No process has a module this high. */
static const uint64_t SPARE_ADDRESSES = 1ULL << 62, SPARE_STEP = 1ULL << 40;

struct adder_entry {
    uint32_t index;
    UT_hash_handle hh;
};

uint32_t adder_index(struct adder *adder, enum adder_kind kind, const void *key, size_t size,
                     size_t count)
{
    AUTO_FREE char *whole = memory_calloc(size + 1, 1);
    whole[size] = (char)kind;
    memcpy(whole, key, size++);
    struct adder_entry *entry;
    HASH_FIND(hh, adder->entries, whole, size, entry);
    if (!entry) {
        entry = arena_alloc(&adder->scratch, 1, sizeof *entry);
        entry->index = (uint32_t)count;
        const void *kept = memcpy(arena_alloc(&adder->scratch, size, 1), whole, size);
        HASH_ADD_KEYPTR(hh, adder->entries, kept, size, entry);
    }
    return entry->index;
}

void *adder_keep(struct adder *adder, void *array, size_t count, size_t size)
{
    void *kept = arena_alloc(&adder->sum->arena, count, size);
    if (count)
        memcpy(kept, array, count * size);
    free(array);
    return kept;
}

static const char *own(struct adder *adder, const char *text)
{
    return arena_strdup(&adder->sum->arena, text);
}

/* Each exec puts modules elsewhere, so one may lie where another did in an earlier process. */
static void make_way(const struct snapshot *sum, struct snapshot_module *module)
{
    for (size_t i = 0; i < sum->module_count; i++) {
        if (module->start >= sum->modules[i]->end || module->end <= sum->modules[i]->start)
            continue;
        uint64_t shift = SPARE_ADDRESSES + module->index * SPARE_STEP - module->start;
        module->load_bias += shift;
        module->start += shift;
        module->end += shift;
        return;
    }
}

static struct snapshot_module *add_module(struct adder *adder, const struct snapshot_module *from)
{
    struct snapshot *sum = adder->sum;
    AUTO_FREE char *key = memory_asprintf("%s %s", from->build_id, from->path);
    size_t index = adder_index(adder, ADDER_MODULE, key, strlen(key), sum->module_count);
    if (index == sum->module_count) {
        struct snapshot_module *module = arena_alloc(&sum->arena, 1, sizeof *module);
        *module = (struct snapshot_module){index,
                                           own(adder, from->path),
                                           own(adder, from->build_id),
                                           from->load_bias,
                                           from->start,
                                           from->end,
                                           0};
        make_way(sum, module);
        ARRAY_PUSH(sum->modules, sum->module_count, module);
    }
    return sum->modules[index];
}

static const struct snapshot_span *link_spans(struct adder *adder,
                                              const struct snapshot_span *spans, size_t count)
{
    struct snapshot_span *kept = arena_alloc(&adder->sum->arena, count, sizeof *kept);
    for (size_t i = 0; i < count; i++)
        kept[i] = (struct snapshot_span){i + 1 < count ? &kept[i + 1] : NULL, spans[i].start,
                                         spans[i].end};
    return count ? kept : NULL;
}

static const struct snapshot_span *copy_spans(struct adder *adder, const struct snapshot_span *span)
{
    AUTO_FREE struct snapshot_span *spans = NULL;
    size_t count = 0;
    for (; span; span = span->next)
        ARRAY_PUSH(spans, count, *span);
    return link_spans(adder, spans, count);
}

static int by_start(const void *a, const void *b)
{
    return ORDER(((const struct snapshot_span *)a)->start,
                 ((const struct snapshot_span *)b)->start);
}

/* Joins the spans that are at most `gap` apart, and returns how many are left. */
static size_t join_spans(struct snapshot_span *spans, size_t count, uint64_t gap)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && amount_less(spans[i].start, spans[kept - 1].end) <= gap)
            spans[kept - 1].end = MAX(spans[kept - 1].end, spans[i].end);
        else
            spans[kept++] = spans[i];
    }
    return kept;
}

/* When any process had the function patched. The time between one child's end and the next one's
 * start is no gap, if both had it patched. */
static void add_intervals(struct adder *adder, struct snapshot_function *to,
                          const struct snapshot_function *function, bool is_new)
{
    if (!to->intervals && !function->intervals)
        return;
    const struct snapshot *sum = adder->sum, *from = adder->from;
    const struct snapshot_span ours = {NULL, sum->from_ticks, sum->to_ticks};
    const struct snapshot_span theirs = {NULL, from->from_ticks, from->to_ticks};
    AUTO_FREE struct snapshot_span *spans = NULL;
    size_t count = 0;
    for (const struct snapshot_span *span = to->intervals ?: &ours; span && !is_new;
         span = span->next)
        ARRAY_PUSH(spans, count, *span);
    const struct snapshot_span *first = function->intervals ?: &theirs;
    uint64_t moment = from->header.ticks_per_second / 100;
    if (count && spans[count - 1].end >= ours.end && first->start <= theirs.start + moment &&
        first->end >= theirs.start)
        spans[count - 1].end = MAX(spans[count - 1].end, MAX(first->start, theirs.start));
    for (const struct snapshot_span *span = first; span; span = span->next)
        ARRAY_PUSH(spans, count,
                   (struct snapshot_span){NULL, MIN(MAX(span->start, theirs.start), theirs.end),
                                          MIN(MAX(span->end, theirs.start), theirs.end)});
    ARRAY_SORT(spans, count, by_start);
    for (uint64_t gap = 0; (count = join_spans(spans, count, gap)) > MOST_INTERVALS;)
        gap = 2 * gap + 1;
    to->intervals = link_spans(adder, spans, count);
}

/* Past MOST_VALUES, a new value joins the others of its argument. */
static size_t find_value(struct adder *adder, const char *function_key, const char *spec,
                         struct value *value)
{
    size_t count = adder->sum->function_count;
    AUTO_FREE char *key =
        memory_asprintf("%s\n%s\n%d %s", function_key, spec, value->kind, value->text);
    bool has_room = adder->value_count < MOST_VALUES || value->kind == VALUE_OTHERS;
    size_t index =
        adder_index(adder, ADDER_FUNCTION, key, strlen(key), has_room ? count : SNAPSHOT_NONE);
    adder->value_count += index == count;
    if (index != SNAPSHOT_NONE)
        return index;
    *value = VALUE_OF_OTHERS;
    return find_value(adder, function_key, spec, value);
}

static struct snapshot_function *add_function(struct adder *adder,
                                              const struct snapshot_function *from)
{
    struct snapshot *sum = adder->sum;
    const struct snapshot_module *module =
        from->module ? adder->modules[from->module->index] : NULL;
    AUTO_FREE char *key = module ? memory_asprintf("%zx %" PRIx64 " %s", module->index,
                                                   from->file_vaddr, from->symbol)
                                 : memory_asprintf(" %s", from->name);
    struct value value = from->value;
    size_t index = from->spec
                       ? find_value(adder, key, from->spec, &value)
                       : adder_index(adder, ADDER_FUNCTION, key, strlen(key), sum->function_count);
    bool is_new = index == sum->function_count;
    if (is_new) {
        struct snapshot_function *function = arena_alloc(&sum->arena, 1, sizeof *function);
        *function = (struct snapshot_function){
            .index = index,
            .ref = ++adder->last_ref,
            .module = module,
            .name = own(adder, from->name),
            .symbol = own(adder, from->symbol),
            .reason = "",
            .size = from->size,
            .file_vaddr = from->file_vaddr,
            .ranges = copy_spans(adder, from->ranges),
            .flags = from->flags & HWP_FUNCTION_VALUE,
            .spec = from->spec ? own(adder, from->spec) : NULL,
            .value = {value.kind, from->spec ? own(adder, value.text) : NULL},
        };
        ARRAY_PUSH(sum->functions, sum->function_count, function);
    }
    struct snapshot_function *to = sum->functions[index];
    if (!adder_adds_figures(adder))
        return to;
    to->flags |= from->flags;
    if (!*to->reason && *from->reason)
        to->reason = own(adder, from->reason);
    amount_add(&to->unattributed_calls, from->unattributed_calls);
    add_intervals(adder, to, from, is_new);
    return to;
}

/* A warning may name its process, so their number is bounded. */
static void add_note(struct adder *adder, struct snapshot_note note)
{
    struct snapshot *sum = adder->sum;
    bool is_warning = note.kind == HWP_NOTE_WARNING;
    if (is_warning && !*note.text)
        return;
    if (is_warning && adder->warning_count >= MOST_WARNINGS)
        note.text = "ended processes have more warnings than their sum keeps";
    AUTO_FREE char *key = memory_asprintf("%u %s\n%s", note.kind, note.subject, note.text);
    if (adder_index(adder, ADDER_NOTE, key, strlen(key), sum->note_count) < sum->note_count)
        return;
    adder->warning_count += is_warning;
    ARRAY_PUSH(sum->notes, sum->note_count,
               (struct snapshot_note){note.kind, own(adder, note.subject), own(adder, note.text)});
}

static void add_events(struct adder *adder)
{
    struct snapshot *sum = adder->sum;
    const struct snapshot *from = adder->from;
    for (size_t e = 0; e < sum->header.event_count; e++) {
        struct hwp_event *event = &sum->header.events[e];
        event->probe_inner = MAX(event->probe_inner, from->header.events[e].probe_inner);
        event->probe_outer = MAX(event->probe_outer, from->header.events[e].probe_outer);
        event->probe_noise = MAX(event->probe_noise, from->header.events[e].probe_noise);
        if (!*sum->events[e].reason && *from->events[e].reason) {
            sum->events[e].reason = own(adder, from->events[e].reason);
            sum->events[e].remedy = own(adder, from->events[e].remedy);
        }
    }
}

/* Ticks drift from the system's clock, so the member that ended last ties the two together. */
static void add_span(struct snapshot *sum, const struct snapshot *from)
{
    struct hwp_header *header = &sum->header;
    const struct hwp_header *later = from->to_ticks > sum->to_ticks ? &from->header : header;
    uint64_t start_ticks = MIN(header->start_ticks, from->header.start_ticks);
    header->start_unix_ns = amount_less(
        later->start_unix_ns, amount_scaled(later->start_ticks - start_ticks,
                                            amount_scale_of(1000000000, header->ticks_per_second)));
    header->start_ticks = start_ticks;
    header->window_ticks = sum->from_ticks = MIN(sum->from_ticks, from->from_ticks);
    header->end_ticks = sum->to_ticks = MAX(sum->to_ticks, from->to_ticks);
    if (from->thread_count) /* a child that was born in a pause does not move that pause's start */
        header->pause_start_ticks = MAX(header->pause_start_ticks, from->header.pause_start_ticks);
    header->paused_ticks = MAX(header->paused_ticks, from->header.paused_ticks);
    uint64_t until = header->control & HWP_CONTROL_PAUSED
                         ? MIN(header->pause_start_ticks, sum->to_ticks)
                         : sum->to_ticks;
    sum->active_ticks = amount_less(amount_less(until, sum->from_ticks), header->paused_ticks);
    if (window_generation(from->header.control) > window_generation(header->control))
        header->control = from->header.control;
    header->flags |= from->header.flags;
}

void adder_add(struct adder *adder, const struct snapshot *from, enum addition addition)
{
    struct snapshot *sum = adder->sum;
    for (size_t i = 0; i < from->note_count; i++)
        add_note(adder, from->notes[i]);
    if (from->is_for_notes)
        return;
    AUTO_FREE struct snapshot_module **modules = memory_calloc(from->module_count, sizeof(void *));
    AUTO_FREE struct snapshot_function **functions =
        memory_calloc(from->function_count, sizeof(void *));
    adder->from = from;
    adder->addition = addition;
    adder->to_our_ticks =
        amount_scale_of(sum->header.ticks_per_second, from->header.ticks_per_second);
    adder->modules = modules;
    adder->functions = functions;
    for (size_t i = 0; i < from->module_count; i++)
        modules[i] = add_module(adder, from->modules[i]);
    for (size_t i = 0; i < from->function_count; i++)
        functions[i] = add_function(adder, from->functions[i]);
    for (size_t i = 0; i < from->thread_count; i++) {
        AUTO_FREE uint32_t *nodes = memory_calloc(from->threads[i].node_count, sizeof *nodes);
        adder_add_thread(adder, &from->threads[i], nodes);
    }
    snapshot_heap_add(adder);
    if (!adder_adds_figures(adder))
        return;
    add_events(adder);
    add_span(sum, from);
    amount_add(&sum->ring_overwritten, amount_sum(from->ring_records, from->ring_overwritten));
}

struct adder adder_begin(const struct snapshot *first)
{
    struct adder adder = {.sum = memory_calloc(1, sizeof *adder.sum)};
    struct snapshot *sum = adder.sum;
    *sum = (struct snapshot){
        .header = first->header,
        .state = first->state,
        .from_ticks = first->from_ticks,
        .to_ticks = first->to_ticks,
        .is_for_notes = first->is_for_notes,
        .is_compact = true,
        .save_id = first->save_id,
        .references = 1,
    };
    sum->header.pid = sum->header.ring_overflowed = 0;
    sum->header.process_start = sum->header.paused_ticks = sum->header.pause_start_ticks = 0;
    sum->path = own(&adder, first->path);
    sum->program = own(&adder, first->program);
    sum->command = own(&adder, first->command);
    sum->host = own(&adder, first->host);
    sum->lineage = "";
    sum->selectors = own(&adder, first->selectors);
    for (size_t e = 0; e < sum->header.event_count; e++) {
        sum->events[e].name = own(&adder, first->events[e].name);
        sum->events[e].method = own(&adder, first->events[e].method);
        sum->events[e].reason = sum->events[e].remedy = "";
    }
    return adder;
}

struct snapshot *adder_finish(struct adder *adder)
{
    struct snapshot *sum = adder->sum;
    for (size_t i = 0; i < sum->thread_count; i++)
        adder_finish_thread(adder, &sum->threads[i]);
    ADDER_KEEP(adder, sum->modules, sum->module_count);
    ADDER_KEEP(adder, sum->functions, sum->function_count);
    ADDER_KEEP(adder, sum->notes, sum->note_count);
    ADDER_KEEP(adder, sum->threads, sum->thread_count);
    if (sum->heap)
        ADDER_KEEP(adder, sum->heap->sites, sum->heap->site_count);
    HASH_CLEAR(hh, adder->entries);
    arena_free(&adder->scratch);
    return sum;
}
