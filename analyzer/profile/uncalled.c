#include "analyzer/profile/uncalled.h"

#include "analyzer/profile/bound.h"
#include "analyzer/profile/store.h"
#include "common/util/util.h"

#include <string.h>

/* The names that cannot be listed, or already are. */
struct taken {
    UT_hash_handle hh;
};

/* Returns whether the name was free. */
static bool take(struct profile *profile, struct taken **taken, const char *name)
{
    struct taken *entry;
    HASH_FIND(hh, *taken, name, strlen(name), entry);
    if (entry)
        return false;
    entry = arena_alloc(&profile->store->scratch, 1, sizeof *entry);
    HASH_ADD_KEYPTR(hh, *taken, name, strlen(name), entry);
    return true;
}

static bool saw_every_call(const struct input *input)
{
    return !input->snapshot->is_window && !input->process->generation && !input->process->paused &&
           !input->snapshot->header.paused_ticks &&
           !(input->snapshot->header.flags &
             (HWP_HEADER_BEGAN_IN_WINDOW | HWP_HEADER_CHILDREN_DEFERRED));
}

/* A thread has function stats for each function that it called, measured or not. */
static void take_called(struct profile *profile, struct taken **taken, const struct input *input)
{
    const struct snapshot *snapshot = input->snapshot;
    AUTO_FREE bool *is_called = memory_calloc(snapshot->function_count, sizeof *is_called);
    for (size_t t = 0; t < snapshot->thread_count; t++)
        for (size_t c = 0; c < snapshot->threads[t].stats_count; c++)
            is_called[snapshot->threads[t].stats[c].function->index] = true;
    /* Such a ramp's call is taken back, and leaves its stats behind. */
    for (size_t f = 0; f < snapshot->function_count; f++)
        if (snapshot->functions[f]->flags & HWP_FUNCTION_MAY_END_IN_RAMP && !input->functions[f])
            is_called[f] = false;
    for (size_t f = 0; f < snapshot->function_count; f++)
        if (is_called[f] || snapshot->functions[f]->unattributed_calls)
            take(profile, taken, snapshot_function_name(snapshot->functions[f]));
}

static void list(struct profile *profile, const struct profile_module *module,
                 const struct snapshot_function *from)
{
    struct profile_function *function = arena_alloc(&profile->store->arena, 1, sizeof *function);
    *function = (struct profile_function){
        .name = snapshot_function_name(from),
        .symbol = from->symbol,
        .module = module,
        .file_vaddr = from->file_vaddr,
        .size = from->size,
        .entry_only = from->flags & HWP_FUNCTION_ENTRY_ONLY,
        .reason = from->reason,
        .lacks_calls = from->flags & HWP_FUNCTION_HIDES_OPEN,
    };
    if (from->flags & HWP_FUNCTION_MAY_END_IN_RAMP)
        function->caveats[PROFILE_INLINED] = PROFILE_MAY_END_IN_RAMP;
    ARRAY_PUSH(profile->uncalled, profile->uncalled_count, function);
}

static int by_name(const void *left, const void *right)
{
    const struct profile_function *a = *(void *const *)left, *b = *(void *const *)right;
    return strcmp(a->name, b->name);
}

static bool has_dropped_process(const struct profile_store *store)
{
    for (size_t i = 0; i < store->for_notes_count; i++)
        if (store->for_notes[i]->header.flags & HWP_HEADER_DROPPED)
            return true;
    return false;
}

void uncalled_find(struct profile *profile)
{
    if (has_dropped_process(profile->store))
        return;
    const struct input *inputs = profile->store->inputs, *end = inputs + profile->process_count;
    AUTO_FREE bool *has_gaps =
        memory_calloc(profile->module_count, sizeof *has_gaps); /* by module */
    struct taken *taken = NULL;
    for (const struct input *input = inputs; input < end; input++) {
        take_called(profile, &taken, input);
        for (size_t m = 0; m < input->snapshot->module_count && !saw_every_call(input); m++)
            has_gaps[input->modules[m]->index] = true;
    }
    for (const struct input *input = inputs; input < end; input++) {
        for (size_t f = 0; f < input->snapshot->function_count; f++) {
            const struct snapshot_function *function = input->snapshot->functions[f];
            if (!(function->flags & HWP_FUNCTION_NAMED) || !function->module)
                continue;
            const struct profile_module *module = input->modules[function->module->index];
            if (!has_gaps[module->index] && take(profile, &taken, snapshot_function_name(function)))
                list(profile, module, function);
        }
    }
    HASH_CLEAR(hh, taken);
    ARRAY_SORT(profile->uncalled, profile->uncalled_count, by_name);
    for (size_t f = 0; f < profile->uncalled_count; f++)
        profile->uncalled[f]->index = f;
}
