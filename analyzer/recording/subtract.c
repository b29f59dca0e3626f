/* subtract: the difference of two snapshots of one process. See snapshot.h. */
#include "analyzer/recording/snapshot.h"
#include "analyzer/recording/snapshot_heap.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

static void *duplicate(struct snapshot *window, const void *array, size_t count, size_t size)
{
    void *copy = arena_alloc(&window->arena, count, size);
    return count ? memcpy(copy, array, count * size) : copy;
}

/* Replaces an array that is the later snapshot's by a copy that may be changed. */
#define UNSHARE(window, array, count)                                                              \
    ((array) = duplicate((window), (array), (count), sizeof(__typeof__(*(array)))))

static void take_away(uint64_t *figure, uint64_t before)
{
    *figure = amount_less(*figure, before);
}

static uint64_t *subtract_totals(struct snapshot *window, uint64_t *totals, const uint64_t *before)
{
    UNSHARE(window, totals, window->header.event_count);
    for (size_t e = 0; e < window->header.event_count; e++)
        take_away(&totals[e], before[e]);
    return totals;
}

static void subtract_histogram(struct snapshot *window, struct snapshot_histogram *histogram,
                               const struct snapshot_histogram *before)
{
    if (!before->bin_count)
        return;
    UNSHARE(window, histogram->bins, histogram->bin_count);
    size_t kept = 0;
    for (size_t i = 0, j = 0; i < histogram->bin_count; i++) {
        struct bin bin = histogram->bins[i];
        while (j < before->bin_count && before->bins[j].value < bin.value)
            j++;
        if (j < before->bin_count && before->bins[j].value == bin.value)
            take_away(&bin.calls, before->bins[j].calls);
        if (bin.calls)
            histogram->bins[kept++] = bin;
    }
    histogram->bin_count = kept;
}

static const struct snapshot_estimate *subtract_estimate(struct snapshot *window,
                                                         const struct snapshot_estimate *later,
                                                         const struct snapshot_estimate *before)
{
    if (!later || !before)
        return later;
    struct snapshot_estimate *estimate = duplicate(window, later, 1, sizeof *later);
    estimate->samples = MAX(later->samples - before->samples, 0);
    if (later->weight <= before->weight)
        return estimate; /* with no sample in the window, the earlier ones are the best guess */
    estimate->weight -= before->weight;
    for (size_t e = 0; e < window->header.event_count; e++) {
        estimate->sum[e] = MAX(later->sum[e] - before->sum[e], 0);
        estimate->square[e] = MAX(later->square[e] - before->square[e], 0);
    }
    return estimate;
}

static void subtract_stats(struct snapshot *window, struct snapshot_stats *stats,
                           const struct snapshot_stats *before)
{
    take_away(&stats->unmeasured, before->unmeasured);
    take_away(&stats->skipped, before->skipped);
    stats->estimate = subtract_estimate(window, stats->estimate, before->estimate);
    UNSHARE(window, stats->by_event, window->header.event_count);
    for (size_t e = 0; e < window->header.event_count; e++) {
        take_away(&stats->by_event[e].partial, before->by_event[e].partial);
        subtract_histogram(window, &stats->by_event[e].ended, &before->by_event[e].ended);
    }
}

static void subtract_node(struct snapshot *window, struct snapshot_node *node,
                          const struct snapshot_node *before)
{
    take_away(&node->calls, before->calls);
    take_away(&node->ended, before->ended);
    take_away(&node->polls, before->polls);
    take_away(&node->wait, before->wait);
    take_away(&node->self_wait, before->self_wait);
    take_away(&node->unwound, before->unwound);
    take_away(&node->resumed, before->resumed);
    node->open_early = before->open ? before->open_stale : 0;
    node->total = subtract_totals(window, node->total, before->total);
    node->ended_total = subtract_totals(window, node->ended_total, before->ended_total);
    /* An open call may have moved to another thread's node, so it counts in the window of its end.
     */
    if (node->flags & HWP_NODE_GO) {
        node->calls = node->ended;
        node->total = node->ended_total;
    }
}

static struct snapshot_stack *subtract_stacks(struct snapshot *window,
                                              struct snapshot_stack *stacks, size_t count,
                                              const struct snapshot_stack *before,
                                              size_t before_count)
{
    UNSHARE(window, stacks, count);
    for (struct snapshot_stack *stack = stacks; stack < END_OF(stacks, count); stack++) {
        const struct snapshot_stack *old = SNAPSHOT_FIND(before, before_count, stack->ref);
        if (old) {
            take_away(&stack->calls, old->calls);
            stack->totals = subtract_totals(window, stack->totals, old->totals);
        }
    }
    return stacks;
}

static void subtract_details(struct snapshot *window, struct snapshot_thread *thread,
                             const struct snapshot_thread *before)
{
    thread->stacks = subtract_stacks(window, thread->stacks, thread->stack_count, before->stacks,
                                     before->stack_count);
    UNSHARE(window, thread->slowest, thread->slowest_count);
    size_t kept = 0;
    for (size_t i = 0; i < thread->slowest_count; i++)
        if (thread->slowest[i].end_ticks > window->from_ticks)
            thread->slowest[kept++] = thread->slowest[i];
    thread->slowest_count = kept;
}

static void subtract_thread(struct snapshot *window, struct snapshot_thread *thread,
                            const struct snapshot_thread *before)
{
    UNSHARE(window, thread->stats, thread->stats_count);
    for (size_t i = 0; i < thread->stats_count; i++) {
        const struct snapshot_stats *old =
            SNAPSHOT_FIND(before->stats, before->stats_count, thread->stats[i].ref);
        if (old)
            subtract_stats(window, &thread->stats[i], old);
    }
    /* Nodes are only ever added, so the earlier ones are where they were. */
    UNSHARE(window, thread->nodes, thread->node_count);
    for (size_t i = 0; i < MIN(thread->node_count, before->node_count); i++)
        if (thread->nodes[i].ref == before->nodes[i].ref)
            subtract_node(window, &thread->nodes[i], &before->nodes[i]);
    subtract_details(window, thread, before);
}

/* For a process that did not run in the window: the calls that it left open are no part of it. The
 * thread itself stays, so that threads keep their numbers. */
static void empty_thread(struct snapshot_thread *thread)
{
    thread->stats_count = thread->node_count = thread->stack_count = thread->slowest_count = 0;
}

static void subtract_unattributed_calls(struct snapshot *window, const struct snapshot *earlier)
{
    AUTO_FREE struct unattributed {
        hwp_ref ref;
        uint64_t calls;
    } *before = NULL;
    size_t count = 0;
    for (size_t i = 0; i < earlier->function_count; i++)
        if (earlier->functions[i]->unattributed_calls)
            ARRAY_PUSH(before, count,
                       (struct unattributed){earlier->functions[i]->ref,
                                             earlier->functions[i]->unattributed_calls});
    ARRAY_SORT(before, count, snapshot_by_ref);
    UNSHARE(window, window->functions, window->function_count);
    for (size_t i = 0; i < window->function_count; i++) {
        const struct unattributed *old = SNAPSHOT_FIND(before, count, window->functions[i]->ref);
        if (old) {
            UNSHARE(window, window->functions[i], 1);
            take_away(&window->functions[i]->unattributed_calls, old->calls);
        }
    }
}

/* The ring keeps the newest records, so it has the window's for as many as it has any. */
static void count_records(struct snapshot *window, const struct snapshot *earlier)
{
    uint64_t ended = amount_less(amount_sum(window->ring_records, window->ring_overwritten),
                                 amount_sum(earlier->ring_records, earlier->ring_overwritten));
    window->ring_records = MIN(window->ring_records, ended);
    window->ring_overwritten = ended - window->ring_records;
}

struct snapshot *snapshot_subtract(struct snapshot *later, const struct snapshot *earlier)
{
    struct snapshot *window = memory_calloc(1, sizeof *window);
    /* Other threads may be counting references to `later`, so those fields are not read. */
    memcpy(window, later, offsetof(struct snapshot, arena));
    window->base = snapshot_hold(later);
    window->references = 1;
    window->is_window = true;
    window->sampled = NULL;
    window->from_ticks = MIN(earlier->to_ticks, later->to_ticks);
    take_away(&window->active_ticks, earlier->active_ticks);
    count_records(window, earlier);
    subtract_unattributed_calls(window, earlier);
    snapshot_heap_subtract(window, earlier);
    window->samples = subtract_stacks(window, window->samples, window->sample_count,
                                      earlier->samples, earlier->sample_count);
    UNSHARE(window, window->threads, window->thread_count);
    for (size_t i = 0; i < window->thread_count; i++) {
        const struct snapshot_thread *old =
            SNAPSHOT_FIND(earlier->threads, earlier->thread_count, window->threads[i].ref);
        if (later->to_ticks <= earlier->to_ticks)
            empty_thread(&window->threads[i]);
        else if (old)
            subtract_thread(window, &window->threads[i], old);
    }
    return window;
}
