#include "analyzer/output/export/stack_table.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <string.h>

static const struct stack_measure measures_of_samples[] = {
    {"cpu", "time on the CPU", PROFILE_UNIT_NS, false},
    {"off-cpu", "time off the CPU, without threads that wait for work", PROFILE_UNIT_NS, true},
    {"off-cpu-with-idle", "all time off the CPU", PROFILE_UNIT_NS, true},
};

bool stack_table_is_of_samples(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(measures_of_samples); i++)
        if (strcasecmp(measures_of_samples[i].name, name) == 0)
            return true;
    return false;
}

static void note_samples(struct stack_table *table, const struct samples *samples)
{
    uint64_t taken = samples->whole[samples_lead(samples)].samples;
    ARRAY_PUSH(table->notes, table->note_count,
               memory_asprintf("figures are estimates from stack samples: %s on the CPU, taken "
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
    const struct stack_measure events = {samples->event, samples->event, PROFILE_UNIT_COUNT, false};
    enum sampled_measure on_cpu = samples_lead(samples);
    *table = (struct stack_table){
        .name = "samples",
        .measures = {samples->counts_events ? events : cpu, measures_of_samples[1],
                     measures_of_samples[2]},
        .measure_count = COUNT_OF(measures_of_samples),
        .period_type = samples->counts_events ? events : cpu,
        .period = samples->counts_events || !samples->hz ? 1 : NS_PER_SECOND / samples->hz,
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

int stack_table_find_measure(const struct stack_table *table, const char *name)
{
    for (size_t i = 0; i < table->measure_count; i++)
        if (strcasecmp(table->measures[i].name, name) == 0)
            return (int)i;
    return -1;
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
