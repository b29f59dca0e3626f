/* adder_thread: adds one thread to a sum's thread of the same name. See adder.h. */
#include "analyzer/recording/adder.h"
#include "analyzer/recording/slow_calls.h"
#include "analyzer/recording/slow_waits.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_NAMES = 64 };

#define OTHER_NAMES "(other threads)"

struct addend {
    struct adder *adder;
    const struct snapshot_thread *from;
    struct snapshot_thread *to;
    uint32_t thread;                  /* the index of `to` */
    uint32_t *stats, *nodes, *stacks; /* from each index in `from` to that in `to` */
    size_t event_count;
};

static uint32_t mapped(const uint32_t *indexes, uint32_t index)
{
    return index == SNAPSHOT_NONE ? SNAPSHOT_NONE : indexes[index];
}

static void *for_events(const struct addend *in, size_t size)
{
    return arena_alloc(&in->adder->sum->arena, in->event_count, size);
}

static void add_values(const struct addend *in, uint64_t *to, const uint64_t *from)
{
    for (size_t e = 0; e < in->event_count; e++)
        amount_add(&to[e], adder_value(in->adder, e, from[e]));
}

static void add_histogram(struct snapshot_histogram *to, const struct snapshot_histogram *from)
{
    if (!from->bin_count)
        return;
    struct bin *bins = memory_calloc(to->bin_count + from->bin_count, sizeof *bins);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < to->bin_count || j < from->bin_count; count++) {
        uint64_t bucket = MIN(i < to->bin_count ? to->bins[i].value : UINT64_MAX,
                              j < from->bin_count ? from->bins[j].value : UINT64_MAX);
        bins[count].value = bucket;
        if (i < to->bin_count && to->bins[i].value == bucket)
            amount_add(&bins[count].calls, to->bins[i++].calls);
        if (j < from->bin_count && from->bins[j].value == bucket)
            amount_add(&bins[count].calls, from->bins[j++].calls);
    }
    free(to->bins);
    *to = (struct snapshot_histogram){to->bin_count ? MIN(to->min, from->min) : from->min,
                                      MAX(to->max, from->max), bins, count};
}

static void add_estimate(const struct addend *in, struct snapshot_stats *to,
                         const struct snapshot_estimate *from)
{
    if (!to->estimate)
        to->estimate = arena_alloc(&in->adder->sum->arena, 1, sizeof *to->estimate);
    struct snapshot_estimate *estimate = (struct snapshot_estimate *)to->estimate;
    estimate->weight += from->weight;
    estimate->samples += from->samples;
    for (size_t e = 0; e < in->event_count; e++) {
        estimate->sum[e] += from->sum[e];
        estimate->square[e] += from->square[e];
    }
}

static uint32_t add_stats(const struct addend *in, const struct snapshot_stats *from)
{
    struct snapshot_thread *thread = in->to;
    const struct snapshot_function *function = in->adder->functions[from->function->index];
    const uint32_t key[] = {in->thread, function->ref};
    uint32_t index = adder_index(in->adder, ADDER_STATS, key, sizeof key, thread->stats_count);
    if (index == thread->stats_count)
        ARRAY_PUSH(thread->stats, thread->stats_count,
                   (struct snapshot_stats){.ref = ++in->adder->last_ref,
                                           .function = function,
                                           .by_event = for_events(in, sizeof *from->by_event)});
    struct snapshot_stats *to = &thread->stats[index];
    if (!adder_adds_figures(in->adder))
        return index;
    amount_add(&to->unmeasured, from->unmeasured);
    amount_add(&to->skipped, from->skipped);
    if (from->estimate)
        add_estimate(in, to, from->estimate);
    for (size_t e = 0; e < in->event_count; e++) {
        amount_add(&to->by_event[e].partial, from->by_event[e].partial);
        add_histogram(&to->by_event[e].ended, &from->by_event[e].ended);
    }
    return index;
}

static void add_open_calls(const struct addend *in, struct snapshot_node *to,
                           const struct snapshot_node *from)
{
    amount_add(&to->open, from->open);
    to->open_missing |= from->open_missing;
    to->open_stale |= from->open_stale;
    for (size_t e = 0; e < in->event_count; e++)
        amount_add(&to->open_partial[e], snapshot_open_partial(from, e));
}

static void take_open_calls(const struct addend *in, struct snapshot_node *to,
                            const struct snapshot_node *from)
{
    to->open = amount_less(to->open, from->open);
    for (size_t e = 0; e < in->event_count; e++)
        to->open_partial[e] = amount_less(to->open_partial[e], snapshot_open_partial(from, e));
}

static uint32_t add_node(const struct addend *in, const struct snapshot_node *from)
{
    struct snapshot_thread *thread = in->to;
    struct snapshot_node node = {
        .flags = from->flags,
        .stats = in->stats[from->stats],
        .parent = mapped(in->nodes, from->parent),
        .caller = mapped(in->stats, from->caller),
    };
    const uint32_t kind = node.flags & (HWP_NODE_RECURSIVE | HWP_NODE_FOLDED);
    const uint32_t key[] = {in->thread, kind, node.stats, node.parent, node.caller};
    uint32_t index = adder_index(in->adder, ADDER_NODE, key, sizeof key, thread->node_count);
    if (index == thread->node_count) {
        node.ref = ++in->adder->last_ref;
        node.total = for_events(in, sizeof(uint64_t));
        node.ended_total = for_events(in, sizeof(uint64_t));
        node.open_partial = for_events(in, sizeof(uint64_t));
        ARRAY_PUSH(thread->nodes, thread->node_count, node);
    }
    struct snapshot_node *to = &thread->nodes[index];
    if (in->adder->addition == TAKE_OPEN_CALLS)
        take_open_calls(in, to, from);
    if (in->adder->addition == ADD_FIGURES && from->open)
        add_open_calls(in, to, from);
    if (!adder_adds_figures(in->adder))
        return index;
    to->flags |= from->flags;
    amount_add(&to->calls, from->calls);
    amount_add(&to->ended, from->ended);
    amount_add(&to->polls, from->polls);
    amount_add(&to->wait, adder_value(in->adder, 0, from->wait));
    amount_add(&to->self_wait, adder_value(in->adder, 0, from->self_wait));
    amount_add(&to->unwound, from->unwound);
    amount_add(&to->resumed, from->resumed);
    add_values(in, to->total, from->total);
    add_values(in, to->ended_total, from->ended_total);
    return index;
}

uint64_t adder_address(const struct adder *adder, uint64_t address, uint64_t ticks)
{
    const struct snapshot_module *module = snapshot_module_at(adder->from, address, ticks);
    return module ? address - module->load_bias + adder->modules[module->index]->load_bias
                  : address;
}

static uint32_t add_stack(const struct addend *in, const struct snapshot_stack *from)
{
    enum { KEY_WORDS = 4 };
    struct snapshot_thread *thread = in->to;
    AUTO_FREE uint64_t *key = memory_calloc(KEY_WORDS + from->depth, sizeof *key);
    memcpy(key, (uint64_t[KEY_WORDS]){in->thread, in->nodes[from->node], from->weight, from->flags},
           KEY_WORDS * sizeof *key);
    for (size_t i = 0; i < from->depth; i++)
        key[KEY_WORDS + i] = adder_address(in->adder, from->addresses[i], from->first_ticks);
    size_t size = from->depth * sizeof *key;
    uint32_t index = adder_index(in->adder, ADDER_STACK, key, KEY_WORDS * sizeof *key + size,
                                 thread->stack_count);
    if (index == thread->stack_count) {
        struct snapshot_stack stack = *from;
        stack.ref = ++in->adder->last_ref;
        stack.node = in->nodes[from->node];
        stack.calls = 0;
        stack.totals = for_events(in, sizeof *stack.totals);
        stack.addresses =
            memcpy(arena_alloc(&in->adder->sum->arena, 1, size), key + KEY_WORDS, size);
        ARRAY_PUSH(thread->stacks, thread->stack_count, stack);
    }
    if (adder_adds_figures(in->adder)) {
        amount_add(&thread->stacks[index].calls, from->calls);
        add_values(in, thread->stacks[index].totals, from->totals);
    }
    return index;
}

static void add_slow_call(const struct addend *in, struct snapshot_call call)
{
    uint64_t *values = for_events(in, sizeof *values);
    add_values(in, values, call.values);
    call.values = values;
    call.node = in->nodes[call.node];
    call.stack = mapped(in->stacks, call.stack);
    slow_calls_add(in->adder, &call);
    slow_waits_add(in->adder, in->nodes, &call);
    ARRAY_PUSH(in->to->slowest, in->to->slowest_count, call);
}

/* A name that comes after the first MOST_NAMES maps to the index MOST_NAMES. */
static uint32_t find_thread(struct adder *adder, const struct snapshot_thread *from)
{
    struct snapshot *sum = adder->sum;
    size_t size = adder->one_thread ? 0 : strlen(from->name);
    uint32_t index =
        adder_index(adder, ADDER_THREAD, from->name, size, MIN(sum->thread_count, MOST_NAMES));
    if (index == sum->thread_count)
        ARRAY_PUSH(
            sum->threads, sum->thread_count,
            (struct snapshot_thread){
                .ref = ++adder->last_ref,
                .ended = true,
                .name = index < MOST_NAMES ? arena_strdup(&sum->arena, from->name) : OTHER_NAMES,
                .first_ticks = from->first_ticks,
            });
    return index;
}

/* Until the thread is finished, `read_ticks` is the greatest age of an open call's reading. */
static void add_lives(const struct addend *in)
{
    struct snapshot_thread *to = in->to;
    const struct snapshot_thread *from = in->from;
    to->lives = (uint32_t)MIN((uint64_t)to->lives + from->lives, UINT32_MAX);
    to->first_ticks = MIN(to->first_ticks, from->first_ticks);
    if (from->last_ticks >= to->last_ticks) {
        to->last_ticks = from->last_ticks;
        to->tid = from->tid;
    }
    uint64_t age = amount_less(in->adder->from->to_ticks, from->read_ticks);
    for (size_t i = 0; i < from->node_count; i++)
        if (from->nodes[i].open)
            to->read_ticks = MAX(to->read_ticks, age);
}

void adder_add_thread(struct adder *adder, const struct snapshot_thread *from, uint32_t *nodes)
{
    AUTO_FREE uint32_t *stats = memory_calloc(from->stats_count, sizeof *stats);
    AUTO_FREE uint32_t *stacks = memory_calloc(from->stack_count, sizeof *stacks);
    uint32_t index = find_thread(adder, from);
    const struct addend in = {adder, from,   &adder->sum->threads[index],   index, stats,
                              nodes, stacks, adder->sum->header.event_count};
    for (size_t i = 0; i < from->stats_count; i++)
        stats[i] = add_stats(&in, &from->stats[i]);
    for (size_t i = 0; i < from->node_count; i++)
        nodes[i] = add_node(&in, &from->nodes[i]);
    for (size_t i = 0; i < from->stack_count; i++)
        stacks[i] = add_stack(&in, &from->stacks[i]);
    if (!adder_adds_figures(adder))
        return;
    for (size_t i = 0; i < from->slowest_count; i++)
        add_slow_call(&in, from->slowest[i]);
    add_lives(&in);
}

void adder_finish_thread(struct adder *adder, struct snapshot_thread *thread)
{
    thread->read_ticks = amount_less(adder->sum->to_ticks, thread->read_ticks);
    slow_calls_prune(thread);
    for (size_t i = 0; i < thread->stats_count; i++) {
        for (size_t e = 0; e < adder->sum->header.event_count; e++) {
            struct snapshot_histogram *histogram = &thread->stats[i].by_event[e].ended;
            ADDER_KEEP(adder, histogram->bins, histogram->bin_count);
        }
    }
    ADDER_KEEP(adder, thread->stats, thread->stats_count);
    ADDER_KEEP(adder, thread->nodes, thread->node_count);
    ADDER_KEEP(adder, thread->stacks, thread->stack_count);
    ADDER_KEEP(adder, thread->slowest, thread->slowest_count);
}
