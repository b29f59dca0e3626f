#include "analyzer/output/export/stack_table.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <string.h>

static const struct stack_measure measures_of_samples[] = {
    {"cpu", "time on the CPU", .unit = PROFILE_UNIT_NS},
    {"off-cpu", "time off the CPU, without threads that wait for work", PROFILE_UNIT_NS,
     .is_off_cpu = true},
    {"off-cpu-with-idle", "all time off the CPU", PROFILE_UNIT_NS, .is_off_cpu = true},
};

enum { INUSE_SPACE, INUSE_OBJECTS, PEAK_SPACE, ALLOC_SPACE, ALLOC_OBJECTS };

static const struct stack_measure measures_of_heap[] = {
    [INUSE_SPACE] = {"inuse_space", "bytes in use", .unit = PROFILE_UNIT_BYTES},
    [INUSE_OBJECTS] = {"inuse_objects", "blocks in use", .unit = PROFILE_UNIT_COUNT},
    [PEAK_SPACE] = {"peak_space", "bytes in use at the peak", .unit = PROFILE_UNIT_BYTES},
    [ALLOC_SPACE] = {"alloc_space", "bytes allocated", .unit = PROFILE_UNIT_BYTES},
    [ALLOC_OBJECTS] = {"alloc_objects", "blocks allocated", .unit = PROFILE_UNIT_COUNT},
};

static int find_measure(const struct stack_measure *measures, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(measures[i].name, name) == 0)
            return (int)i;
    return -1;
}

bool stack_table_is_of_samples(const char *name)
{
    return find_measure(measures_of_samples, COUNT_OF(measures_of_samples), name) >= 0;
}

bool stack_table_is_of_heap(const char *name)
{
    return find_measure(measures_of_heap, COUNT_OF(measures_of_heap), name) >= 0;
}

static void note_samples(struct stack_table *table, const struct samples *samples)
{
    uint64_t taken = samples->whole[samples_lead(samples)].samples;
    ARRAY_PUSH(table->notes, table->note_count,
               memory_asprintf("sampled figures are estimates from %s samples on the CPU, taken "
                               "at %u Hz by %s",
                               number_count(taken).text, samples->hz, samples->method));
    if (samples->lost)
        ARRAY_PUSH(table->notes, table->note_count,
                   memory_asprintf("%s more could not be kept (lost samples), and no figure "
                                   "includes them",
                                   number_count(samples->lost).text));
    if (samples->cut_short)
        ARRAY_PUSH(table->notes, table->note_count,
                   memory_asprintf("in %s sample%s the outermost callers could not be found; "
                                   "[unknown callers] stands for them",
                                   number_count(samples->cut_short).text,
                                   number_plural(samples->cut_short)));
}

void stack_table_of_samples(struct stack_table *table, const struct samples *samples)
{
    const struct stack_measure cpu = measures_of_samples[0];
    const struct stack_measure events = {samples->event, samples->event,
                                         .unit = PROFILE_UNIT_COUNT};
    enum sampled_measure on_cpu = samples_lead(samples);
    *table = (struct stack_table){
        .name = "samples",
        .measures = {samples->counts_events ? events : cpu, measures_of_samples[1],
                     measures_of_samples[2]},
        .measure_count = COUNT_OF(measures_of_samples),
        .period_type = samples->counts_events ? events : cpu,
        .period = samples->counts_events || !samples->hz ? 1 : NS_PER_SECOND / samples->hz,
        .pprof_types = {0, 1, 2},
        .pprof_type_count = COUNT_OF(measures_of_samples),
        .has_sample_counts = true,
        .duration_ns = samples->duration_ns,
        .names = samples,
        .entries = memory_calloc(samples->stack_count, sizeof *table->entries),
        .entry_count = samples->stack_count,
    };
    for (size_t i = 0; i < samples->stack_count; i++) {
        const struct sampled_stack *stack = &samples->stacks[i];
        table->entries[i] = (struct stack_entry){
            .frames = stack->frames,
            .depth = stack->depth,
            .thread = stack->thread,
            .wait = stack->state == SAMPLE_ON_CPU ? NULL : stack->wait,
            .amounts = {stack->amounts[on_cpu], stack->amounts[SAMPLED_WAITING],
                        stack->amounts[SAMPLED_OFF_CPU]},
        };
    }
    note_samples(table, samples);
}

void stack_table_of_heap(struct stack_table *table, const struct heap *heap, uint64_t duration_ns)
{
    static const enum heap_measure sources[] = {[INUSE_SPACE] = HEAP_LIVE,
                                                [INUSE_OBJECTS] = HEAP_LIVE,
                                                [PEAK_SPACE] = HEAP_PEAK,
                                                [ALLOC_SPACE] = HEAP_ALLOCATED,
                                                [ALLOC_OBJECTS] = HEAP_ALLOCATED};
    *table = (struct stack_table){
        .name = "heap",
        .measure_count = COUNT_OF(measures_of_heap),
        .is_exact = !heap->is_estimate,
        .adds_variances = true,
        .pprof_types = {ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE}, /* Go's */
        .pprof_type_count = 4,
        .period_type = {"space", .unit = PROFILE_UNIT_BYTES},
        .period = 1,
        .duration_ns = duration_ns,
        .names = heap->names,
        .entries = memory_calloc(heap->site_count, sizeof *table->entries),
        .entry_count = heap->site_count,
    };
    for (size_t m = 0; m < table->measure_count; m++) {
        table->measures[m] = measures_of_heap[m];
        table->measures[m].bound = heap->bounds[sources[m]];
    }
    for (size_t i = 0; i < heap->site_count; i++) {
        const struct heap_site *site = &heap->sites[i];
        struct stack_entry *entry = &table->entries[i];
        *entry = (struct stack_entry){.frames = site->frames, .depth = site->depth};
        for (size_t m = 0; m < table->measure_count; m++) {
            bool as_blocks = table->measures[m].unit == PROFILE_UNIT_COUNT;
            entry->amounts[m] = heap_sampled_amount(site->amounts[sources[m]], as_blocks);
            if (heap->is_window && sources[m] == HEAP_LIVE)
                entry->earlier[m] =
                    heap_sampled_amount(site->amounts[HEAP_EARLIER], as_blocks).value;
        }
    }
    if (heap->is_estimate)
        ARRAY_PUSH(
            table->notes, table->note_count,
            memory_strdup("the heap's figures are estimates from a sample of the allocations"));
    if (heap->has_ended)
        ARRAY_PUSH(table->notes, table->note_count,
                   memory_strdup("no process runs, so the blocks in use were never freed"));
    for (size_t i = 0; i < heap->note_count; i++)
        ARRAY_PUSH(table->notes, table->note_count, memory_strdup(heap->notes[i]));
}

int stack_table_find_measure(const struct stack_table *table, const char *name)
{
    return find_measure(table->measures, table->measure_count, name);
}

int stack_table_select(struct stack_table *table, const char *selectors, struct error *err)
{
    AUTO_FREE bool *selected = memory_calloc(table->names->function_count, sizeof *selected);
    int status = sampled_select(table->names->functions, table->names->function_count, selectors,
                                selected, err);
    size_t kept = 0;
    for (size_t i = 0; i < table->entry_count; i++) {
        const struct stack_entry *entry = &table->entries[i];
        bool has_selected = false;
        for (size_t f = 0; f < entry->depth && !has_selected; f++)
            has_selected = selected[entry->frames[f]->function->index];
        if (has_selected)
            table->entries[kept++] = *entry;
    }
    table->entry_count = kept;
    return status;
}

void stack_table_free(struct stack_table *table)
{
    for (size_t i = 0; i < table->note_count; i++)
        free(table->notes[i]);
    free(table->notes);
    free(table->entries);
}
