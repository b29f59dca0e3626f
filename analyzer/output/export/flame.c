#include "analyzer/output/export/flame.h"

#include "analyzer/output/export/sites.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <string.h>

enum { PROGRESS_STEP = 256 };

struct keyed_branch {
    struct branch branch;
    const void *key[2];
    UT_hash_handle hh;
};

struct branch *flame_child(struct flame *flame, const struct branch *parent,
                           const struct place *place)
{
    const void *key[2];
    memset(key, 0, sizeof key);
    key[0] = parent;
    key[1] = flame->lines ? (const void *)place : place->label;
    struct keyed_branch *entry;
    HASH_FIND(hh, flame->table, key, sizeof key, entry);
    if (entry)
        return &entry->branch;

    entry = arena_alloc(&flame->arena, 1, sizeof *entry);
    entry->branch = (struct branch){
        .index = flame->count,
        .parent = parent,
        .place = place,
        .depth = parent ? parent->depth + 1 : 0,
        .self = arena_alloc(&flame->arena, flame->metric_count, sizeof(uint64_t)),
        .total = arena_alloc(&flame->arena, flame->metric_count, sizeof(uint64_t)),
    };
    memcpy(entry->key, key, sizeof key);
    HASH_ADD(hh, flame->table, key, sizeof key, entry);
    ARRAY_PUSH(flame->branches, flame->count, &entry->branch);
    return &entry->branch;
}

/* Divides one of the node's values among its call sites, and gives `home` the remainder. Rounding
 * errors are carried from site to site, so that the parts add up exactly. */
static void apportion(struct flame *flame, const struct profile_node *node,
                      const struct node_sites *sites, struct branch *home, size_t metric,
                      bool home_lacks_stack)
{
    bool is_calls = metric == flame->metric_count - 1;
    if (!is_calls && !(node->counted >> metric & 1)) {
        home->uncounted |= 1U << metric;
        return;
    }
    uint64_t amount = is_calls ? node->calls : node->self[metric], given = 0;
    long double whole = sites_whole(sites, node, metric), so_far = 0;
    for (size_t i = 0; whole > 0 && i < sites->count; i++) {
        long double weight = sites_weight(sites, i, metric);
        if (weight <= 0)
            continue;
        so_far += weight;
        uint64_t due = so_far >= whole ? amount : (uint64_t)(amount * so_far / whole + 0.5L);
        flame_child(flame, sites->items[i]->caller, home->place)->self[metric] += due - given;
        given = due;
    }
    home->self[metric] += amount - given;
    flame->without_stack[metric] += home_lacks_stack ? amount - given : 0;
}

static void add_up(struct flame *flame)
{
    for (size_t i = flame->count; i-- > 0;) {
        struct branch *branch = flame->branches[i];
        uint64_t *above = branch->parent ? branch->parent->total : flame->total;
        for (size_t metric = 0; metric < flame->metric_count; metric++) {
            branch->total[metric] += branch->self[metric];
            above[metric] += branch->total[metric];
        }
    }
}

void flame_build(struct flame *flame, const struct scope *scope, bool lines)
{
    const struct profile *profile = scope->profile;
    *flame = (struct flame){.lines = lines, .metric_count = profile->event_count + 1};
    places_open(&flame->places, scope, lines);
    struct sites sites;
    sites_find(&sites, flame, scope);

    /* A node's home is the branch for its calls that have no native stack of their own. */
    AUTO_FREE struct branch **homes = memory_calloc(profile->node_count, sizeof(void *));
    bool has_stacks = profile->stack_count && !scope->options->no_native;
    struct progress progress = {.label = "building stacks"};
    for (size_t i = 0; i < profile->node_count; i++) {
        const struct profile_node *node = profile->nodes[i];
        const struct site *only = sites_only(&sites.by_node[i], node);
        const struct branch *above = node->parent ? homes[node->parent->index] : NULL;
        const struct place *entry = places_entry(&flame->places, node->function);
        homes[i] = flame_child(flame, only ? only->caller : above, entry);
        for (size_t metric = 0; scope->has_node[i] && metric < flame->metric_count; metric++)
            apportion(flame, node, &sites.by_node[i], homes[i], metric, has_stacks && !only);
        if (i % PROGRESS_STEP == 0)
            progress_update(&progress, i, profile->node_count);
    }
    progress_end(&progress);
    sites_free(&sites);
    add_up(flame);
}

void flame_build_table(struct flame *flame, const struct stack_table *table)
{
    *flame = (struct flame){.metric_count = table->measure_count};
    places_open_table(&flame->places, table);
    for (size_t i = 0; i < table->entry_count; i++) {
        const struct stack_entry *entry = &table->entries[i];
        size_t depth = entry->depth - 1;
        struct branch *branch =
            flame_child(flame, NULL, flame->places.places[entry->frames[depth]->index]);
        while (depth-- > 0)
            branch = flame_child(flame, branch, flame->places.places[entry->frames[depth]->index]);
        if (entry->wait)
            branch = flame_child(flame, branch, places_wait(&flame->places, entry->wait));
        if (!branch->basis)
            branch->basis = arena_alloc(&flame->arena, flame->metric_count, sizeof(double));
        for (size_t metric = 0; metric < flame->metric_count; metric++) {
            struct sampled_amount amount = entry->amounts[metric];
            double value = (double)amount.value, samples = (double)amount.samples;
            branch->self[metric] += amount.value;
            branch->basis[metric] +=
                table->adds_variances && amount.samples ? value * value / samples : samples;
        }
    }
    add_up(flame);
}

void flame_build_asked(struct flame *flame, const struct scope *scope)
{
    if (scope->table)
        flame_build_table(flame, scope->table);
    else
        flame_build(flame, scope, false);
}

void flame_free(struct flame *flame)
{
    places_close(&flame->places);
    HASH_CLEAR(hh, flame->table);
    arena_free(&flame->arena);
    free(flame->branches);
}
