/* measured_time: the length of a profile, and for how much of it each function was measured.
 *
 * Processes run side by side, so times are unions and not sums. A function has a gap where some
 * process had its module loaded and the function not patched, and no other process was measuring
 * it. Without a gap no call was missed, so it counts as measured for the whole length, also if its
 * program or library came late. A run with other selectors that lacks the function is a gap too.
 *
 * A recording holds the sum of its pauses and not their places. So after a pause, the time of a
 * function with a gap is an upper bound. */
#include "analyzer/profile/store.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A gap under this fraction of the length is not pointed out. Patching takes a moment. */
enum { NEGLIGIBLE_PARTS = 100 };

struct spans {
    struct span_ns {
        uint64_t start, end;
    } * items;
    size_t count;
};

struct coverage {
    struct profile_function *function;
    struct spans patched, loaded;
    uint64_t paused_ns;                  /* the most of any process that has the function */
    const struct profile_process **runs; /* a process of each run that has the function */
    size_t run_count;
    UT_hash_handle hh;
};

/* The figures of a paused process end where the pause began. */
static uint64_t last_ticks(const struct snapshot *snapshot)
{
    if (!(snapshot->header.control & HWP_CONTROL_PAUSED))
        return snapshot->to_ticks;
    return MIN(MAX(snapshot->header.pause_start_ticks, snapshot->from_ticks), snapshot->to_ticks);
}

static uint64_t paused_ns(const struct input *input)
{
    const struct snapshot *snapshot = input->snapshot;
    uint64_t span_ticks = amount_less(last_ticks(snapshot), snapshot->from_ticks);
    return input_ns(input, amount_less(span_ticks, snapshot->active_ticks));
}

/* Adds the part that the input covers. */
static void add_span(struct spans *spans, const struct input *input, uint64_t start_ticks,
                     uint64_t end_ticks)
{
    start_ticks = MAX(start_ticks, input->snapshot->from_ticks);
    end_ticks = MIN(end_ticks, last_ticks(input->snapshot));
    if (start_ticks < end_ticks)
        ARRAY_PUSH(
            spans->items, spans->count,
            (struct span_ns){input_instant(input, start_ticks), input_instant(input, end_ticks)});
}

static int by_start(const void *left, const void *right)
{
    const struct span_ns *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* The length of their union. Frees them. */
static uint64_t take_length(struct spans *spans)
{
    ARRAY_SORT(spans->items, spans->count, by_start);
    uint64_t length = 0, reached = 0;
    for (size_t i = 0; i < spans->count; i++) {
        length += amount_less(spans->items[i].end, MAX(spans->items[i].start, reached));
        reached = MAX(reached, spans->items[i].end);
    }
    free(spans->items);
    return length;
}

static uint64_t length_of(const struct profile *profile)
{
    struct spans all = {0};
    uint64_t most_paused_ns = 0, most_active_ns = 0;
    for (size_t p = 0; p < profile->process_count; p++) {
        const struct input *input = &profile->store->inputs[p];
        add_span(&all, input, 0, UINT64_MAX);
        most_paused_ns = MAX(most_paused_ns, paused_ns(input));
        most_active_ns = MAX(most_active_ns, input->process->active_ns);
    }
    uint64_t length_ns = amount_less(take_length(&all), most_paused_ns);
    return profile->process_count > 1 ? MAX(length_ns, most_active_ns) : most_active_ns;
}

/* Quick, and true for few profiles. */
static bool may_have_gap(const struct snapshot *snapshot)
{
    for (size_t f = 0; f < snapshot->function_count; f++) {
        const struct snapshot_function *function = snapshot->functions[f];
        const struct snapshot_span *first = function->intervals;
        if (first && function->module &&
            (first->start > MAX(function->module->load_ticks, snapshot->from_ticks) ||
             first->end < snapshot->to_ticks))
            return true;
    }
    return false;
}

static char *key_of(const struct profile_module *module, uint64_t file_vaddr, const char *symbol,
                    const char *name)
{
    return memory_asprintf("%zx %" PRIx64 " %s", module->index, file_vaddr,
                           *symbol ? symbol : name);
}

static void list_function(struct profile *profile, struct coverage **table,
                          struct profile_function *function)
{
    if (!function->module)
        return;
    AUTO_FREE char *key =
        key_of(function->module, function->file_vaddr, function->symbol, function->name);
    const char *kept = arena_strdup(&profile->store->scratch, key);
    struct coverage *coverage = arena_alloc(&profile->store->scratch, 1, sizeof *coverage);
    coverage->function = function;
    HASH_ADD_KEYPTR(hh, *table, kept, strlen(kept), coverage);
}

static bool has_run_of(const struct coverage *coverage, const struct profile_process *process)
{
    for (size_t i = 0; i < coverage->run_count; i++)
        if (coverage->runs[i]->run_id == process->run_id)
            return true;
    return false;
}

static bool has_other_selection(const struct profile_process *a, const struct profile_process *b)
{
    return a->run_id != b->run_id && strcmp(a->selectors, b->selectors) != 0;
}

static void add_other_runs(const struct profile *profile, struct coverage *coverage)
{
    for (size_t p = 0; p < profile->process_count && coverage->run_count; p++)
        if (has_other_selection(profile->processes[p], coverage->runs[0]) &&
            !has_run_of(coverage, profile->processes[p]))
            add_span(&coverage->loaded, &profile->store->inputs[p], 0, UINT64_MAX);
}

static void add_function(struct coverage *table, const struct input *input,
                         const struct snapshot_function *function)
{
    if (!function->module || function->spec)
        return;
    AUTO_FREE char *key = key_of(input->modules[function->module->index], function->file_vaddr,
                                 function->symbol, function->name);
    struct coverage *coverage;
    HASH_FIND_STR(table, key, coverage);
    if (!coverage)
        return;
    uint64_t load_ticks = function->module->load_ticks;
    add_span(&coverage->loaded, input, load_ticks, UINT64_MAX);
    if (!function->intervals)
        add_span(&coverage->patched, input, load_ticks, UINT64_MAX);
    for (const struct snapshot_span *span = function->intervals; span; span = span->next)
        add_span(&coverage->patched, input, MAX(span->start, load_ticks), span->end);
    coverage->paused_ns = MAX(coverage->paused_ns, paused_ns(input));
    if (!has_run_of(coverage, input->process))
        ARRAY_PUSH(coverage->runs, coverage->run_count, input->process);
}

static void settle(struct coverage *coverage, uint64_t length_ns)
{
    struct profile_measured_time *time = &coverage->function->measured_for;
    uint64_t patched_ns = take_length(&coverage->patched);
    uint64_t gap_ns = amount_less(take_length(&coverage->loaded), patched_ns);
    time->is_partial = gap_ns > length_ns / NEGLIGIBLE_PARTS;
    time->upper_bound = time->is_partial && coverage->paused_ns;
    time->ns = time->is_partial ? MIN(patched_ns, length_ns) : length_ns - gap_ns;
}

static void find_gaps(struct profile *profile)
{
    struct coverage *table = NULL;
    for (size_t f = 0; f < profile->function_count; f++)
        list_function(profile, &table, profile->functions[f]);
    for (size_t f = 0; f < profile->uncalled_count; f++)
        list_function(profile, &table, profile->uncalled[f]);
    for (size_t p = 0; p < profile->process_count; p++) {
        const struct input *input = &profile->store->inputs[p];
        for (size_t f = 0; f < input->snapshot->function_count; f++)
            add_function(table, input, input->snapshot->functions[f]);
    }
    for (struct coverage *coverage = table; coverage; coverage = coverage->hh.next) {
        add_other_runs(profile, coverage);
        settle(coverage, profile->active_ns);
        free(coverage->runs);
    }
    HASH_CLEAR(hh, table);
}

void measured_time_finish(struct profile *profile)
{
    profile->active_ns = length_of(profile);
    for (size_t f = 0; f < profile->function_count; f++)
        profile->functions[f]->measured_for.ns = profile->active_ns;
    for (size_t f = 0; f < profile->uncalled_count; f++)
        profile->uncalled[f]->measured_for.ns = profile->active_ns;
    bool has_gaps = false;
    for (size_t p = 0; p < profile->process_count && !has_gaps; p++)
        has_gaps = may_have_gap(profile->store->inputs[p].snapshot) ||
                   has_other_selection(profile->processes[p], profile->processes[0]);
    if (has_gaps)
        find_gaps(profile);
}
