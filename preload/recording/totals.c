#include "preload/recording/totals.h"

#include <string.h>
#include <sys/param.h>

typedef unsigned __int128 wide;

static size_t slow_call_size(void)
{
    return sizeof(struct hwp_slow_call) + sources.count * sizeof(uint64_t);
}

static size_t estimate_size(void)
{
    const struct hwp_estimate *estimate = NULL;
    return sizeof *estimate + sources.count * sizeof estimate->by_event[0];
}

static struct hwp_slow_call *slow_call(const struct hwp_cell *cell, unsigned index)
{
    return arena_at(cell->slowest + (hwp_ref)(index * slow_call_size()));
}

struct hwp_cell *totals_new_cell(hwp_ref function)
{
    struct hwp_cell *cell = NULL;
    size_t before = sources.own_count * TOTALS_HISTOGRAM_STRIDE;
    char *room =
        arena_alloc_lines(before + sizeof *cell + sources.count * sizeof cell->by_event[0]);
    if (!room)
        return NULL;
    cell = (struct hwp_cell *)(room + before);
    cell->function = function;
    hwp_ref histogram = arena_ref(cell);
    FOR_EACH_BIT (e, sources.own)
        cell->by_event[e].histogram = histogram -= TOTALS_HISTOGRAM_STRIDE;
    return cell;
}

/* The free or else the fastest of the slowest calls. */
static struct hwp_slow_call *weakest_slow_call(const struct hwp_cell *cell)
{
    struct hwp_slow_call *weakest = slow_call(cell, 0);
    for (unsigned i = 1; i < HWP_SLOWEST && weakest->end_ticks; i++) {
        struct hwp_slow_call *other = slow_call(cell, i);
        if (!other->end_ticks || other->value[0] < weakest->value[0])
            weakest = other;
    }
    return weakest;
}

/* Returns the time that a later call must exceed to be kept, or 0 while any would be. */
static uint64_t keep_if_slow(struct hwp_cell *cell, const struct call *call)
{
    uint64_t *threshold = &cell->writer[0];
    if ((*threshold && call->value[0] <= *threshold) || call->missing & 1)
        return *threshold;
    if (!cell->slowest)
        arena_publish(&cell->slowest, arena_alloc(HWP_SLOWEST * slow_call_size()));
    if (!cell->slowest)
        return *threshold = UINT64_MAX;

    struct hwp_slow_call *kept = weakest_slow_call(cell);
    __atomic_store_n(&kept->end_ticks, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *kept = (struct hwp_slow_call){.elapsed_ticks = call->elapsed_ticks,
                                   .node = arena_ref(call->node),
                                   .stack = call->stack,
                                   .flags = call->flags,
                                   .missing = call->missing};
    memcpy(kept->value, call->value, sources.count * sizeof *call->value);
    __atomic_store_n(&kept->end_ticks, call->end_ticks, __ATOMIC_RELEASE);
    const struct hwp_slow_call *weakest = weakest_slow_call(cell);
    return *threshold = weakest->end_ticks ? MAX(weakest->value[0], 1) : 0;
}

static void add_event(struct hwp_cell *cell, const struct call *call, unsigned e)
{
    hwp_ref *histogram = &cell->by_event[e].histogram;
    call->node->by_event[e].total += call->value[e];
    if (!*histogram)
        arena_publish(histogram, arena_alloc_lines(sizeof(struct hwp_histogram)));
    uint64_t plain_max = sources.own >> e & 1 ? UINT64_MAX : 0;
    if (call->missing >> e & 1 || !*histogram ||
        !histogram_add(arena_at(*histogram), call->value[e], plain_max))
        cell->by_event[e].partial++;
}

void totals_add(struct hwp_cell *cell, const struct call *call)
{
    uint64_t threshold = keep_if_slow(cell, call);
    bool quiet = call->quiet && histogram_add(&cell->quiet, call->value[0], threshold);
    if (!threshold)
        cell->quiet.plain_count = 0;
    if (quiet)
        call->node->quiet_time += call->value[0];
    FOR_EACH_BIT (e, quiet ? sources.own : sources.available)
        add_event(cell, call, e);
}

static void add_wide(uint64_t sum[2], wide a, wide b)
{
    wide most = ~(wide)0, before = (wide)sum[1] << 64 | sum[0];
    wide product = a >> 64 || b >> 64 ? most : a * b;
    wide after = product > most - before ? most : before + product;
    sum[0] = (uint64_t)after;
    sum[1] = (uint64_t)(after >> 64);
}

void totals_add_sample(struct hwp_cell *cell, const struct call *call, uint32_t weight)
{
    if (!cell->estimate)
        arena_publish(&cell->estimate, arena_alloc(estimate_size()));
    struct hwp_estimate *estimate = arena_find(cell->estimate);
    if (!estimate || call->missing & 1)
        return;
    FOR_EACH_BIT (e, sources.available) {
        wide value = call->value[e];
        add_wide(estimate->by_event[e].sum, weight - 1, value);
        add_wide(estimate->by_event[e].square, weight * value, (weight - 1) * value);
    }
    estimate->weight += weight - 1;
    estimate->samples++;
}

static void clear_cell(struct hwp_cell *cell)
{
    cell->unmeasured = cell->writer[0] = 0;
    if (cell->slowest)
        memset(arena_at(cell->slowest), 0, HWP_SLOWEST * slow_call_size());
    if (cell->estimate)
        memset(arena_at(cell->estimate), 0, estimate_size());
    histogram_clear(&cell->quiet);
    for (unsigned e = 0; e < sources.count; e++) {
        cell->by_event[e].partial = 0;
        if (cell->by_event[e].histogram)
            histogram_clear(arena_at(cell->by_event[e].histogram));
    }
}

void totals_clear(struct hwp_thread *record)
{
    for (struct hwp_cell *cell = arena_find(record->cells); cell; cell = arena_find(cell->next))
        clear_cell(cell);
    for (struct hwp_node *node = arena_find(record->nodes); node; node = arena_find(node->next)) {
        node->calls = (node->start_time != 0) + (uint64_t)node->inner_open;
        node->quiet_time = node->unwound = node->resumed = 0;
        for (unsigned e = 0; e < sources.count; e++)
            node->by_event[e].total = 0;
    }
    for (struct hwp_stack *stack = arena_find(record->stacks); stack;
         stack = arena_find(stack->next)) {
        stack->calls = 0;
        memset(stack->words, 0, sources.count * sizeof *stack->words);
    }
    if (record->passes)
        memset(arena_at(record->passes), 0, arena_header->pass_slots * sizeof(struct hwp_pass));
}
