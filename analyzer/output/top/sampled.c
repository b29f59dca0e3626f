#include "analyzer/output/top/sampled.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

static const struct column fixed[] = {
    {.key = "self", .kind = COLUMN_SELF},
    {.key = "margin", .kind = COLUMN_MARGIN},
    {.key = "total", .kind = COLUMN_TIME},
    {.key = "off-cpu", .kind = COLUMN_OFF_CPU},
};

size_t sampled_columns(struct column columns[COLUMNS_MOST])
{
    memcpy(columns, fixed, sizeof fixed);
    return COUNT_OF(fixed);
}

static bool counts_events(const struct column *column, const struct scale *scale)
{
    return column->kind != COLUMN_OFF_CPU && scale->profile->samples->counts_events;
}

char *sampled_title(const struct column *column, const struct scale *scale)
{
    bool is_rate = scale->seconds > 0 && column->kind != COLUMN_MARGIN;
    return memory_asprintf("%s%s", column->key,
                           !is_rate                       ? ""
                           : counts_events(column, scale) ? "/s"
                                                          : "%");
}

/* ---- Rows ---- */

struct keyed_row {
    const void *key[2];
    const struct sampled_stack *latest; /* so that a recursive function counts once in a stack */
    size_t index;
    UT_hash_handle hh;
};

static void add_stack(struct row *row, const struct samples *samples,
                      const struct sampled_stack *stack, bool is_innermost)
{
    struct sampled_amount on_cpu = stack->amounts[samples_lead(samples)];
    if (is_innermost) {
        row->self.value += on_cpu.value;
        row->self.samples += on_cpu.samples;
    }
    row->total += on_cpu.value;
    row->off_cpu_ns += stack->amounts[SAMPLED_WAITING].value;
}

/* By function index. A filter is incomplete while it is typed, so its errors are not reported. */
static bool *select_sampled(const struct samples *samples, const char *filter)
{
    bool *selected = memory_calloc(samples->function_count, sizeof *selected);
    struct error no_match;
    if (*filter)
        sampled_select(samples->functions, samples->function_count, filter, selected, &no_match);
    for (size_t i = 0; i < samples->function_count; i++)
        selected[i] |= strcasestr(samples->functions[i]->name, filter) != NULL;
    return selected;
}

struct collector {
    struct rows rows;
    struct keyed_row *table;
    struct arena arena;
};

static struct keyed_row *row_of(struct collector *collector,
                                const struct sampled_function *function,
                                const struct sampled_thread *thread)
{
    const void *key[2];
    memset(key, 0, sizeof key);
    key[0] = function;
    key[1] = thread;
    struct keyed_row *found;
    HASH_FIND(hh, collector->table, key, sizeof key, found);
    if (found)
        return found;
    found = arena_alloc(&collector->arena, 1, sizeof *found);
    memcpy(found->key, key, sizeof key);
    found->index = collector->rows.count;
    HASH_ADD(hh, collector->table, key, sizeof key, found);
    ARRAY_PUSH(collector->rows.items, collector->rows.count,
               (struct row){.name = function->name,
                            .mark = function->inlined ? " [inlined]" : NULL,
                            .thread_name = thread ? thread->name : NULL,
                            .tid = thread ? thread->tid : 0});
    return found;
}

struct rows sampled_rows(const struct samples *samples, const char *filter, bool threads)
{
    struct collector collector = {0};
    AUTO_FREE bool *selected = select_sampled(samples, filter);
    for (size_t s = 0; s < samples->stack_count; s++) {
        const struct sampled_stack *stack = &samples->stacks[s];
        bool takes_all = threads && strcasestr(stack->thread->name, filter);
        for (size_t i = 0; i < stack->depth && !stack->idle; i++) {
            const struct sampled_function *function = stack->frames[i]->function;
            if (!takes_all && !selected[function->index])
                continue;
            struct keyed_row *keyed = row_of(&collector, function, threads ? stack->thread : NULL);
            if (keyed->latest != stack)
                add_stack(&collector.rows.items[keyed->index], samples, stack, i == 0);
            keyed->latest = stack;
        }
    }
    HASH_CLEAR(hh, collector.table);
    arena_free(&collector.arena);
    return collector.rows;
}

double sampled_value(const struct column *column, const struct scale *scale, const struct row *row)
{
    double value = (double)row->self.value;
    if (column->kind == COLUMN_MARGIN)
        value = sampled_margin(row->self);
    else if (column->kind == COLUMN_TIME)
        value = (double)row->total;
    else if (column->kind == COLUMN_OFF_CPU)
        value = (double)row->off_cpu_ns;
    return scale->seconds > 0 ? value / scale->seconds : value;
}

static struct number format_amount(double value, bool is_count, const struct scale *scale)
{
    if (is_count)
        return number_short(value);
    return scale->seconds > 0 ? number_decimal(value / 1e9 * 100, 1) : number_duration(value);
}

struct number sampled_text(const struct column *column, const struct scale *scale,
                           const struct row *row)
{
    double value = sampled_value(column, scale, row);
    if (value == 0)
        return (struct number){"."};
    return format_amount(value, counts_events(column, scale), scale);
}

/* ---- Captions ---- */

char *sampled_status(const struct scale *scale, bool runs)
{
    const struct profile *profile = scale->profile;
    const struct samples *samples = profile->samples;
    AUTO_FREE char *root = profile_name_process(profile->processes[0]);
    AUTO_FREE char *others = samples->process_count > 1
                                 ? memory_asprintf(", %zu processes in all", samples->process_count)
                                 : memory_strdup("");
    double on_cpu = (double)samples->whole[samples_lead(samples)].value;
    bool is_rate = scale->seconds > 0;
    const char *of_cpu = is_rate ? "% of a CPU" : " on the CPU";
    AUTO_FREE char *of_event = memory_asprintf(" %s%s", samples->event, is_rate ? "/s" : "");
    AUTO_FREE char *status = memory_asprintf(
        "%s%s: %s at %u Hz; %s %s; %s%s", root, others, runs ? "sampling" : "sampled", samples->hz,
        is_rate ? "last" : "totals over", number_duration((double)samples->duration_ns).text,
        format_amount(on_cpu / (is_rate ? scale->seconds : 1), samples->counts_events, scale).text,
        samples->counts_events ? of_event : of_cpu);
    return text_printable(status);
}

char *sampled_notes(const struct scale *scale, const char *threads, const char *filter,
                    const struct rows *rows)
{
    const struct samples *samples = scale->profile->samples;
    uint64_t taken = samples->whole[samples_lead(samples)].samples;
    AUTO_FREE char *lost = samples->lost
                               ? memory_asprintf(", and %s lost", number_count(samples->lost).text)
                               : memory_strdup("");
    const char *no_row = *filter ? "; no function matches" : "; every thread is idle";
    AUTO_FREE char *notes = memory_asprintf(
        "estimates from %s sample%s on the CPU%s; margin is that of self (95%%)%s%s%s%s%s",
        number_count(taken).text, number_plural(taken), lost, *filter ? "; filter: " : "", filter,
        threads ? "; threads: " : "", threads ?: "",
        rows->count || !samples->stack_count ? "" : no_row);
    return text_printable(notes);
}
