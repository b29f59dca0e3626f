#include "analyzer/profile/goroutines.h"

#include "analyzer/recording/adder.h"
#include "common/util/util.h"

#include <string.h>

static bool is_go(const struct snapshot_node *node)
{
    return node->flags & HWP_NODE_GO;
}

/* By function index: whether any thread has a Go node of it. NULL if none has. */
static bool *find_go_functions(const struct snapshot *snapshot)
{
    bool *found = NULL;
    for (const struct snapshot_thread *thread = snapshot->threads;
         thread < END_OF(snapshot->threads, snapshot->thread_count); thread++)
        for (size_t i = 0; i < thread->node_count; i++)
            if (is_go(&thread->nodes[i])) {
                found = found ?: memory_calloc(snapshot->function_count, sizeof *found);
                found[thread->stats[thread->nodes[i].stats].function->index] = true;
            }
    return found;
}

#define COPY(arena, array, count)                                                                  \
    ((array) = (count) ? memcpy(arena_alloc(arena, count, sizeof *(array)), array,                 \
                                (count) * sizeof *(array))                                         \
                       : NULL)

/* A copy of the thread with the figures of its Go functions alone, or with all but those. */
static struct snapshot_thread part_of(struct snapshot *sum, struct snapshot_thread thread,
                                      const bool *go_functions, bool of_go)
{
    struct arena *arena = &sum->arena;
    uint64_t *zeros = arena_alloc(arena, HWP_MAX_EVENTS, sizeof *zeros);
    struct snapshot_stats_event *no_events = arena_alloc(arena, HWP_MAX_EVENTS, sizeof *no_events);
    COPY(arena, thread.stats, thread.stats_count);
    COPY(arena, thread.nodes, thread.node_count);
    for (struct snapshot_stats *stats = thread.stats;
         stats < END_OF(thread.stats, thread.stats_count); stats++)
        if (go_functions[stats->function->index] != of_go)
            *stats = (struct snapshot_stats){stats->ref, stats->function, .by_event = no_events};
    for (struct snapshot_node *node = thread.nodes; node < END_OF(thread.nodes, thread.node_count);
         node++)
        if (is_go(node) != of_go)
            *node = (struct snapshot_node){.ref = node->ref,
                                           .stats = node->stats,
                                           .parent = node->parent,
                                           .caller = node->caller,
                                           .total = zeros,
                                           .ended_total = zeros};
    return thread;
}

struct goroutines *goroutines_split(const struct snapshot *snapshot)
{
    AUTO_FREE bool *go_functions = find_go_functions(snapshot);
    if (!go_functions)
        return NULL;
    struct adder adder = adder_begin(snapshot);
    adder.one_thread = true;
    adder.from = snapshot;
    adder.addition = ADD_FIGURES;
    adder.to_our_ticks = amount_scale_of(1, 1);
    adder.modules = snapshot->modules;
    adder.functions = snapshot->functions;

    size_t count = snapshot->thread_count;
    struct arena *arena = &adder.sum->arena;
    struct goroutines *goroutines = arena_alloc(arena, 1, sizeof *goroutines);
    goroutines->threads = arena_alloc(arena, count + 1, sizeof *goroutines->threads);
    goroutines->thread_count = count + 1;
    goroutines->sum_nodes = arena_alloc(arena, count, sizeof *goroutines->sum_nodes);
    for (size_t t = 0; t < count; t++) {
        const struct snapshot_thread *thread = &snapshot->threads[t];
        struct snapshot_thread go_part = part_of(adder.sum, *thread, go_functions, true);
        goroutines->threads[t] = part_of(adder.sum, *thread, go_functions, false);
        goroutines->sum_nodes[t] = arena_alloc(arena, thread->node_count, sizeof(uint32_t));
        adder_add_thread(&adder, &go_part, goroutines->sum_nodes[t]);
        for (size_t i = 0; i < go_part.node_count; i++)
            adder.sum->threads[0].nodes[goroutines->sum_nodes[t][i]].open_early |=
                go_part.nodes[i].open_early;
    }
    goroutines->sum = adder_finish(&adder);

    struct snapshot_thread *sum = &goroutines->threads[count];
    *sum = goroutines->sum->threads[0];
    sum->name = "goroutines";
    sum->tid = 0;
    sum->ended = snapshot->state != PROCESS_LIVE;
    sum->lives = UINT32_MAX; /* any number of calls may overlap */
    return goroutines;
}

void goroutines_place(const struct thread_merge *merge)
{
    struct input *input = merge->input;
    for (size_t t = 0; t < input->snapshot->thread_count; t++) {
        const struct snapshot_thread *thread = &input->snapshot->threads[t];
        for (size_t i = 0; i < thread->node_count; i++) {
            struct profile_node *node = merge->nodes[input->goroutines->sum_nodes[t][i]];
            if (!node || !is_go(&thread->nodes[i]))
                continue;
            merge->profile->functions[node->function->index]->is_go = true;
            ARRAY_PUSH(input->nodes, input->node_count,
                       (struct placed_node){thread->nodes[i].ref, merge->thread, node});
        }
    }
}

void goroutines_free(struct goroutines *goroutines)
{
    if (goroutines)
        snapshot_release(goroutines->sum);
}
