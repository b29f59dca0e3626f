#include "analyzer/profile/by_value.h"

#include "analyzer/profile/merge.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct key {
    UT_hash_handle hh;
    size_t count;
    char text[];
};

struct split {
    const char *spec;
    struct key *shown; /* the values that keep their rows, or NULL for all */
    struct arena arena;
};

static char *key_of(const char *symbol, uint64_t file_vaddr, struct value value)
{
    return memory_asprintf("%" PRIx64 " %s\n%d %s", file_vaddr, symbol, value.kind, value.text);
}

static struct key *find_key(struct key *keys, const char *text)
{
    struct key *key;
    HASH_FIND_STR(keys, text, key);
    return key;
}

static struct key *add_key(struct key **keys, struct arena *arena, const char *text)
{
    struct key *key = find_key(*keys, text);
    if (!key) {
        key = arena_alloc(arena, 1, sizeof *key + strlen(text) + 1);
        memcpy(key->text, text, strlen(text) + 1);
        HASH_ADD_KEYPTR(hh, *keys, key->text, strlen(text), key);
    }
    return key;
}

struct value by_value_of(const struct split *split, const struct snapshot_function *function)
{
    if (!split || !split->shown || !function->spec)
        return function->value;
    AUTO_FREE char *key = key_of(function->symbol, function->file_vaddr, function->value);
    return find_key(split->shown, key) ? function->value : VALUE_OF_OTHERS;
}

static bool is_shown(const struct split *split, const struct snapshot_function *function)
{
    return split ? function->spec && !strcmp(function->spec, split->spec) : !function->spec;
}

struct snapshot_thread by_value_filter(struct profile_store *store, const struct input *input,
                                       const struct snapshot_thread *thread)
{
    size_t first_hidden = 0;
    while (first_hidden < thread->stats_count &&
           is_shown(store->split, thread->stats[first_hidden].function))
        first_hidden++;
    struct snapshot_thread shown = *thread;
    if (first_hidden == thread->stats_count)
        return shown;
    struct arena *arena = &store->scratch;
    size_t event_count = input->snapshot->header.event_count;
    uint64_t *zeros = arena_alloc(arena, event_count, sizeof *zeros);
    struct snapshot_stats_event *no_events = arena_alloc(arena, event_count, sizeof *no_events);
    shown.stats = arena_alloc(arena, thread->stats_count, sizeof *shown.stats);
    shown.nodes = arena_alloc(arena, thread->node_count, sizeof *shown.nodes);
    for (size_t i = 0; i < thread->stats_count; i++) {
        const struct snapshot_stats *stats = &thread->stats[i];
        shown.stats[i] =
            is_shown(store->split, stats->function)
                ? *stats
                : (struct snapshot_stats){stats->ref, stats->function, .by_event = no_events};
    }
    for (size_t i = 0; i < thread->node_count; i++) {
        const struct snapshot_node *node = &thread->nodes[i];
        shown.nodes[i] = is_shown(store->split, thread->stats[node->stats].function)
                             ? *node
                             : (struct snapshot_node){.ref = node->ref,
                                                      .stats = node->stats,
                                                      .parent = SNAPSHOT_NONE,
                                                      .caller = SNAPSHOT_NONE,
                                                      .total = zeros,
                                                      .ended_total = zeros};
    }
    return shown;
}

/* ---- Which argument ---- */

/* Whether what the user typed names a recorded spec. Either may have a format, and `typed` a
 * function before it, as in --arg. */
static bool names_spec(const char *typed, const char *spec)
{
    AUTO_FREE char *plain = memory_calloc(strlen(typed) + 1, 1);
    const char *colon = strrchr(typed, ':');
    char *end = plain;
    for (const char *at = colon ? colon + 1 : typed; *at; at++)
        if (*at != ' ')
            *end++ = *at;
    if (!strcmp(plain, spec))
        return true;
    *strchrnul(plain, '/') = '\0';
    return !strcmp(plain, spec);
}

static int choose_spec(const struct profile *whole, const char *typed, struct split *split,
                       struct error *err)
{
    struct key *seen = NULL;
    AUTO_FREE char *known = NULL;
    for (size_t p = 0; p < whole->process_count; p++) {
        const struct snapshot *snapshot = whole->store->inputs[p].snapshot;
        for (size_t f = 0; f < snapshot->function_count; f++) {
            const char *spec = snapshot->functions[f]->spec;
            if (!spec || add_key(&seen, &split->arena, spec)->count++)
                continue;
            memory_append(&known, ", ", spec);
            if (names_spec(typed, spec) && strlen(spec) > strlen(split->spec ?: ""))
                split->spec = spec;
        }
    }
    HASH_CLEAR(hh, seen);
    if (split->spec)
        return 0;
    if (known)
        return error_set(err, -ENOENT, "no call has kept '%.100s'; the recording has %.500s", typed,
                         known);
    return error_set(err, -ENOENT,
                     "no call in the recording has kept an argument; record with --arg "
                     "'FUNCTION:%.100s'",
                     typed);
}

/* ---- Which rows ---- */

static bool is_same_function(const struct profile_function *a, const struct profile_function *b)
{
    return a->file_vaddr == b->file_vaddr && !strcmp(a->symbol, b->symbol) && a->module &&
           b->module && !strcmp(a->module->path, b->module->path);
}

static const struct profile_function *whole_of(const struct profile *whole,
                                               const struct profile_function *row)
{
    for (size_t f = 0; f < whole->function_count; f++)
        if (is_same_function(whole->functions[f], row))
            return whole->functions[f];
    return NULL;
}

/* Returns whether any value loses its row. `all` has the rows by falling time. */
static bool choose_rows(const struct profile *all, size_t most_rows, struct split *split)
{
    struct key *functions = NULL;
    bool folds = false;
    for (size_t f = 0; f < all->function_count; f++) {
        const struct profile_function *row = all->functions[f];
        AUTO_FREE char *function = key_of(row->symbol, row->file_vaddr, VALUE_OF_OTHERS);
        AUTO_FREE char *key = key_of(row->symbol, row->file_vaddr, row->by.value);
        if (row->by.value.kind == VALUE_OTHERS)
            continue;
        if (add_key(&functions, &split->arena, function)->count++ < most_rows)
            add_key(&split->shown, &split->arena, key);
        else
            folds = true;
    }
    HASH_CLEAR(hh, functions);
    return folds;
}

/* ---- What the rows lack ---- */

/* Counts, under the key of a function's other values, the threads that had more values than rows.
 * Under the key of a value, it counts those among them that had a row for it. A thread of a sum is
 * many, and may have both. */
static void count_full_threads(const struct snapshot *snapshot, struct split *split,
                               struct key **counts)
{
    for (const struct snapshot_thread *thread = snapshot->threads;
         thread < END_OF(snapshot->threads, snapshot->thread_count); thread++) {
        for (size_t n = 0; n < thread->node_count; n++) {
            const struct snapshot_function *others = thread->stats[thread->nodes[n].stats].function;
            if (!is_shown(split, others) || others->value.kind != VALUE_OTHERS ||
                !thread->nodes[n].calls)
                continue;
            for (size_t i = 0; i < thread->stats_count; i++) {
                const struct snapshot_function *row = thread->stats[i].function;
                AUTO_FREE char *key = is_shown(split, row) && row->file_vaddr == others->file_vaddr
                                          ? key_of(row->symbol, row->file_vaddr, row->value)
                                          : NULL;
                if (key && (row == others || !snapshot->sum.processes))
                    add_key(counts, &split->arena, key)->count++;
            }
        }
    }
}

static size_t count_of(struct key *counts, const struct profile_function *row, struct value value)
{
    AUTO_FREE char *text = key_of(row->symbol, row->file_vaddr, value);
    const struct key *key = find_key(counts, text);
    return key ? key->count : 0;
}

struct shape {
    bool has_callees, recurses;
    uint64_t calls_in_rows;
    bool is_split, has_crowded_row;
};

static void mark_row(struct profile_row *row, const struct profile *profile,
                     const struct shape *shape)
{
    for (size_t e = 0; e < profile->event_count; e++) {
        row->metrics[e].self_upper_bound |= shape->has_callees;
        row->metrics[e].upper_bound |= shape->recurses;
    }
}

static void warn_of(struct profile *by, const struct profile_function *function,
                    const struct shape *shape, const char *spec)
{
    uint64_t missing = amount_less(function->row.calls, shape->calls_in_rows);
    if (missing) {
        AUTO_FREE char *text = memory_asprintf(
            "%s call%s of %s %s in no row: %s is kept only of measured calls that have ended",
            number_count(missing).text, number_plural(missing), function->name,
            missing == 1 ? "is" : "are", spec);
        notes_warn(by, text);
    }
    if (shape->has_crowded_row) {
        AUTO_FREE char *text = memory_asprintf(
            "a thread gives rows only to the first %d values of %s that it sees in %s, so some "
            "calls of the rows marked > may be among the other values",
            HWP_VALUES, spec, function->name);
        notes_warn(by, text);
    }
    if (shape->recurses) {
        AUTO_FREE char *text = memory_asprintf(
            "%s calls itself, and a row adds up all of its calls, also those inside one another",
            function->name);
        notes_warn(by, text);
    }
}

static void mark_rows(struct profile *by, const struct profile *whole, struct split *split)
{
    AUTO_FREE struct shape *shapes = memory_calloc(whole->function_count, sizeof *shapes);
    for (size_t n = 0; n < whole->node_count; n++) {
        const struct profile_node *node = whole->nodes[n];
        shapes[node->function->index].has_callees |= node->first_child != NULL;
        shapes[node->function->index].recurses |= node->recursive;
    }
    struct key *counts = NULL;
    for (size_t p = 0; p < whole->process_count; p++)
        count_full_threads(whole->store->inputs[p].snapshot, split, &counts);
    for (size_t n = 0; n < by->node_count; n++) { /* one for each row */
        struct profile_node *node = by->nodes[n];
        struct profile_function *row = by->functions[node->function->index];
        const struct profile_function *function = whole_of(whole, row);
        if (!function)
            continue;
        struct shape *shape = &shapes[function->index];
        bool is_crowded =
            count_of(counts, row, row->by.value) < count_of(counts, row, VALUE_OF_OTHERS);
        row->lacks_calls = is_crowded || function->row.calls > function->row.measured;
        AUTO_FREE char *name =
            memory_asprintf("%s [%s=%s]", row->name, row->by.spec, row->by.value.text);
        row->name = arena_strdup(&by->store->arena, name);
        row->measured_for = function->measured_for;
        memcpy(row->caveats, function->caveats, sizeof row->caveats);
        mark_row(&row->row, by, shape);
        for (size_t t = 0; t < row->thread_row_count; t++)
            mark_row(&row->thread_rows[t].row, by, shape);
        node->self_upper_bound |= shape->has_callees ? UINT32_MAX : 0;
        node->upper_bound |= shape->recurses ? UINT32_MAX : 0;
        shape->is_split = true;
        shape->has_crowded_row |= is_crowded;
        amount_add(&shape->calls_in_rows, row->row.calls);
    }
    HASH_CLEAR(hh, counts);
    for (size_t f = 0; f < whole->function_count; f++)
        if (shapes[f].is_split)
            warn_of(by, whole->functions[f], &shapes[f], split->spec);
}

int profile_by(const struct profile *whole, const char *spec, size_t most_rows,
               struct profile **result, struct error *err)
{
    struct split split = {0};
    int status = choose_spec(whole, spec, &split, err);
    if (split.spec) {
        struct profile *by = merge_split(whole, &split);
        if (choose_rows(by, most_rows, &split)) {
            profile_free(by);
            by = merge_split(whole, &split);
        }
        by->store->split = NULL;
        by->uncalled_count = 0;
        mark_rows(by, whole, &split);
        *result = by;
    }
    HASH_CLEAR(hh, split.shown);
    arena_free(&split.arena);
    return status;
}
