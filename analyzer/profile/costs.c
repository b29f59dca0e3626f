/* costs: from one thread's measured totals to what its functions and paths cost.
 *
 * A call that the budget skips has no node, so its measured callees appear under its caller. The
 * caller's self therefore loses the cost of its measured callees, and only the estimated *self* of
 * the skipped calls. Subtracting their estimated total would take those inner callees out twice. */
#include "analyzer/profile/store.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* With fewer samples the spread among them says too little. */
enum { FEWEST_SAMPLES = 5 };
static const double Z_95 = 1.96;

struct function_sums {
    struct profile_row row;
    uint64_t ended;
    uint32_t outer_nodes; /* those that are active and not recursive */
    bool active, recursive;
    bool has_late_folded;  /* a callee that is past the limits on paths has ended late */
    bool lacks_calls;      /* some were only counted, and no measured call of it holds their cost */
    uint64_t lost_ends;    /* ended calls whose cost was never added */
    uint64_t folded_calls; /* measured calls of its callees that are past the limits on paths */
    uint64_t calls_left, measured_left; /* while unmeasured calls are divided among the paths */
    /* For the event at hand: */
    uint64_t ended_total, folded_callees;
    double growth; /* factor on an ended call's cost, for the skipped calls */
};

struct work {
    struct thread_merge *merge;
    struct function_sums *sums;
    uint64_t *callees; /* by node, for the event at hand */
    struct calls_below {
        uint64_t direct, all;
        bool has_late; /* a direct one has ended late */
    } * below;         /* by node: the measured calls within its own */
};

static uint64_t bucket_middle(uint64_t bucket)
{
    uint64_t low = hwp_bucket_low((unsigned)bucket);
    return low + (hwp_bucket_low((unsigned)bucket + 1) - low) / 2;
}

static struct distribution distribute(const struct thread_merge *merge,
                                      const struct input_event *event,
                                      const struct snapshot_histogram *histogram)
{
    size_t count = histogram->bin_count;
    if (!count)
        return (struct distribution){0};
    /* A minimum or maximum outside the outermost bucket dates from before the window, or a live
     * writer has not updated it yet. */
    uint64_t first = histogram->bins[0].value, last = histogram->bins[count - 1].value;
    uint64_t min = hwp_bucket(histogram->min) == first ? histogram->min : bucket_middle(first);
    uint64_t max = hwp_bucket(histogram->max) == last ? histogram->max : bucket_middle(last);
    struct distribution result = {
        .min = input_value(merge->input, event, MIN(MIN(min, max), AMOUNT_MAX)),
        .max = input_value(merge->input, event, MIN(MAX(min, max), AMOUNT_MAX)),
        .bins = arena_alloc(&merge->profile->store->arena, count, sizeof *result.bins),
    };
    for (const struct bin *from = histogram->bins; from < END_OF(histogram->bins, count); from++) {
        uint64_t value = input_value(merge->input, event, bucket_middle(from->value));
        value = MIN(MAX(value, result.min), result.max);
        if (!result.bin_count || result.bins[result.bin_count - 1].value != value)
            result.bins[result.bin_count++].value = value;
        amount_add(&result.bins[result.bin_count - 1].calls, from->calls);
        amount_add(&result.calls, from->calls);
    }
    result.zero_calls = result.bins[0].value ? 0 : result.bins[0].calls;
    return result;
}

static bool is_active(const struct snapshot_node *node)
{
    return node->calls || node->open || node->ended || node->total[0] || node->polls || node->wait;
}

/* The samples whose weights are in the function's histograms, or NULL. */
static const struct snapshot_estimate *weights_of(const struct snapshot *snapshot,
                                                  const struct snapshot_stats *stats)
{
    bool is_weighted = snapshot->header.flags & HWP_HEADER_WEIGHTED;
    return is_weighted && stats->estimate && stats->estimate->samples > 0 ? stats->estimate : NULL;
}

/* A call that returns on another thread is closed there, and its cost is added only when its own
 * thread makes another call. In a live file the two counts are read at different moments. */
static uint64_t count_lost_ends(const struct snapshot *snapshot, const struct snapshot_stats *stats,
                                uint64_t ended)
{
    const struct snapshot_stats_event *time = &stats->by_event[0];
    uint64_t added = time->partial;
    for (size_t i = 0; i < time->ended.bin_count; i++)
        amount_add(&added, time->ended.bins[i].calls);
    const struct snapshot_estimate *weights = weights_of(snapshot, stats);
    added = amount_less(added, weights ? amount_round(weights->weight) : 0);
    return snapshot->state == PROCESS_LIVE ? 0 : amount_less(ended, added);
}

static void count_calls(const struct work *work)
{
    const struct snapshot_thread *from = work->merge->from;
    for (const struct snapshot_node *node = from->nodes;
         node < END_OF(from->nodes, from->node_count); node++) {
        struct function_sums *sums = &work->sums[node->stats];
        amount_add(&sums->row.measured, node->calls);
        amount_add(&sums->row.open, node->open);
        amount_add(&sums->row.unwound, node->unwound);
        amount_add(&sums->row.polls, node->polls);
        if (!(node->flags & HWP_NODE_RECURSIVE))
            amount_add(&sums->row.wait_ns, input_ns(work->merge->input, node->wait));
        amount_add(&sums->ended, node->ended);
        sums->active |= is_active(node);
        sums->outer_nodes += is_active(node) && !(node->flags & HWP_NODE_RECURSIVE);
        sums->recursive |= node->calls && node->flags & HWP_NODE_RECURSIVE;
    }
    const struct profile *profile = work->merge->profile;
    const struct input *input = work->merge->input;
    const struct snapshot *snapshot = input->snapshot;
    uint64_t now = snapshot->state == PROCESS_LIVE ? snapshot->read_ticks : snapshot->to_ticks;
    for (size_t i = 0; i < from->stats_count; i++) {
        struct function_sums *sums = &work->sums[i];
        sums->row.skipped_calls = from->stats[i].skipped;
        sums->calls_left = amount_sum(from->stats[i].skipped, from->stats[i].unmeasured);
        sums->measured_left = sums->row.measured;
        sums->lost_ends = count_lost_ends(snapshot, &from->stats[i], sums->ended);
        sums->ended -= sums->lost_ends;
        /* With no reason given, these are inner calls of a recursion that the budget sampled. */
        sums->lacks_calls = from->stats[i].unmeasured &&
                            (*from->stats[i].function->reason || !snapshot->header.budget_ppm);
        sums->row.calls = amount_sum(sums->row.measured, sums->calls_left);
        if (sums->row.open)
            sums->row.open_age_ns = input_ns(input, amount_less(now, from->read_ticks));
        if (sums->active || sums->row.calls)
            sums->row.metrics = arena_alloc(&profile->store->arena, profile->event_count,
                                            sizeof *sums->row.metrics);
    }
}

/* This node's part of the calls that were not measured. The parts add up exactly. */
static uint64_t apportion_calls(struct function_sums *sums, uint64_t measured)
{
    if (!sums->calls_left || !measured || measured > sums->measured_left)
        return 0;
    uint64_t portion =
        (uint64_t)((unsigned __int128)sums->calls_left * measured / sums->measured_left);
    sums->calls_left -= portion;
    sums->measured_left -= measured;
    return portion;
}

static void place_nodes(const struct work *work)
{
    struct thread_merge *merge = work->merge;
    const struct snapshot_thread *from = merge->from;
    AUTO_FREE const struct profile_node **nearest = memory_calloc(from->node_count, sizeof(void *));
    for (size_t i = 0; i < from->node_count; i++) {
        const struct snapshot_node *node = &from->nodes[i];
        nearest[i] = node->parent == SNAPSHOT_NONE ? NULL : nearest[node->parent];
        if (!is_active(node))
            continue;
        const struct profile_function *function =
            catalog_function(merge->profile, merge->input, from->stats[node->stats].function);
        nearest[i] = merge->nodes[i] = tree_node(merge->profile, nearest[i], function, node->flags);
        amount_add(&merge->nodes[i]->calls,
                   amount_sum(node->calls, apportion_calls(&work->sums[node->stats], node->calls)));
        amount_add(&merge->nodes[i]->open, node->open);
    }
}

/* Half of the 95% confidence interval of the skipped calls' cost, in the file's unit. */
static double margin_of(const struct snapshot_stats *from, size_t e, uint64_t probe_noise)
{
    const struct snapshot_estimate *samples = from->estimate;
    if (!samples || samples->samples < FEWEST_SAMPLES)
        return NAN;
    /* The rule of three: an event seen in none of n samples may still occur in 3/n of the calls. */
    double spread = samples->sum[e] > 0 ? Z_95 * sqrt(samples->square[e])
                                        : 3 * (double)from->skipped / samples->samples;
    /* The probe's error may lean the same way in every sample, so it does not average out. */
    return spread + (double)from->skipped * (double)probe_noise;
}

/* For how long the function had its probe, at most. */
static uint64_t probed_ticks(const struct snapshot *snapshot,
                             const struct snapshot_function *function)
{
    uint64_t ticks = 0;
    for (const struct snapshot_span *span = function->intervals; span; span = span->next)
        amount_add(&ticks, amount_less(MIN(span->end, snapshot->to_ticks),
                                       MAX(span->start, snapshot->from_ticks)));
    return ticks ? MIN(ticks, snapshot->active_ticks) : snapshot->active_ticks;
}

/* Sets the metric's margin, and returns what the skipped calls cost, in the file's unit. */
static double estimate(const struct work *work, size_t index, const struct input_event *event,
                       struct profile_metric *metric)
{
    const struct thread_merge *merge = work->merge;
    const struct snapshot *snapshot = merge->input->snapshot;
    const struct snapshot_stats *from = &merge->from->stats[index];
    const struct function_sums *sums = &work->sums[index];
    size_t e = event->file;
    double per_call = from->estimate && from->estimate->weight > 0
                          ? from->estimate->sum[e] / from->estimate->weight
                          : (double)sums->ended_total / (double)MAX(sums->ended, 1);
    double cost = (double)from->skipped * per_call;
    metric->estimated = true;
    metric->margin = NAN;
    /* A recursive call whose outer call was skipped looks like an outer call, so no confidence
     * interval is valid. */
    if (sums->recursive)
        return cost;
    /* Nor is one valid when the estimate exceeds the time that the thread had. */
    double time_had = (double)probed_ticks(snapshot, from->function) * merge->from->lives;
    double time_left = fmax(time_had - (double)sums->ended_total, 0);
    double margin = margin_of(from, e, snapshot->header.events[e].probe_noise);
    if (event->in_ticks && !(cost - margin <= time_left))
        return fmin(cost, time_left);
    if (!isnan(margin))
        metric->margin = (double)input_value(merge->input, event, amount_round(margin));
    return event->in_ticks ? fmin(cost, time_left) : cost;
}

static void begin_event(const struct work *work, const struct input_event *event)
{
    const struct snapshot_thread *from = work->merge->from;
    size_t e = event->file;
    for (size_t i = 0; i < from->stats_count; i++)
        work->sums[i].ended_total = work->sums[i].folded_callees = 0;
    for (size_t i = 0; i < from->node_count; i++) {
        const struct snapshot_node *node = &from->nodes[i];
        work->callees[i] = 0;
        amount_add(&work->sums[node->stats].ended_total, node->ended_total[e]);
        if (node->caller != SNAPSHOT_NONE)
            amount_add(&work->sums[node->caller].folded_callees,
                       input_value(work->merge->input, event, node->total[e]));
    }
    for (size_t i = 0; i < from->stats_count; i++) {
        struct function_sums *sums = &work->sums[i];
        sums->growth = 0;
        if (!sums->active)
            continue;
        struct profile_metric *metric = &sums->row.metrics[event->profile];
        const struct snapshot_stats_event *stored = &from->stats[i].by_event[e];
        metric->counted = true;
        metric->partial = stored->partial;
        metric->ended = distribute(work->merge, event, &stored->ended);
        const struct snapshot_estimate *weights =
            weights_of(work->merge->input->snapshot, &from->stats[i]);
        metric->stood_for = weights ? amount_round(weights->weight) : 0;
        double sum = (double)input_value(
            work->merge->input, event,
            amount_sum(sums->ended_total, weights ? amount_round(weights->sum[e]) : 0));
        metric->mean = stored->partial || !sums->ended
                           ? distribution_mean(&metric->ended)
                           : sum / (double)amount_sum(sums->ended, metric->stood_for);
        metric->mean =
            fmin(fmax(metric->mean, (double)metric->ended.min), (double)metric->ended.max);
        if (!from->stats[i].skipped)
            continue;
        double skipped_cost = estimate(work, i, event, metric);
        sums->growth = sums->ended_total ? skipped_cost / (double)sums->ended_total : 0;
    }
}

/* In the profile's unit throughout, so that a total is exactly the sum of the selves below it. */
static void cost_node(const struct work *work, const struct input_event *event, size_t index)
{
    const struct thread_merge *merge = work->merge;
    const struct snapshot_node *node = &merge->from->nodes[index];
    struct function_sums *sums = &work->sums[node->stats];
    size_t e = event->file;
    uint64_t total = input_value(merge->input, event, node->total[e]);
    if (node->open) /* its callees went on after its counters were read */
        total = MAX(total, work->callees[index]);
    uint64_t self = amount_less(total, work->callees[index]);
    uint64_t folded = MIN(self, sums->folded_callees);
    sums->folded_callees -= folded;
    self -= folded;

    double skipped_total =
        sums->growth * (double)input_value(merge->input, event, node->ended_total[e]);
    uint64_t skipped_self = total ? amount_round(skipped_total * (double)self / (double)total) : 0;
    if (node->parent != SNAPSHOT_NONE)
        amount_add(&work->callees[node->parent], amount_sum(total, skipped_self));
    total = amount_sum(total, amount_round(skipped_total));
    self = MIN(amount_sum(self, skipped_self), total);
    if (!e) { /* the waits between its polls lie outside its caller's polls */
        amount_add(&total, input_ns(merge->input, node->wait));
        amount_add(&self, input_ns(merge->input, MIN(node->self_wait, node->wait)));
    }

    struct profile_metric *metric = &sums->row.metrics[event->profile];
    if (!(node->flags & HWP_NODE_RECURSIVE))
        amount_add(&metric->total, total);
    amount_add(&metric->self, self);
    amount_add(&metric->partial, snapshot_open_partial(node, e));
    amount_add(&merge->nodes[index]->total[event->profile], total);
    amount_add(&merge->nodes[index]->self[event->profile], self);
}

/* Callees come after their callers, so backwards each node is complete before its parent. */
static void cost_event(const struct work *work, const struct input_event *event)
{
    const struct snapshot_thread *from = work->merge->from;
    begin_event(work, event);
    for (size_t i = from->node_count; i--;) {
        if (work->merge->nodes[i])
            cost_node(work, event, i);
        else if (from->nodes[i].parent != SNAPSHOT_NONE)
            amount_add(&work->callees[from->nodes[i].parent], work->callees[i]);
    }
    for (size_t i = 0; i < from->node_count; i++) {
        const struct function_sums *sums = &work->sums[from->nodes[i].stats];
        if (!work->merge->nodes[i])
            continue;
        struct profile_metric *metric = &sums->row.metrics[event->profile];
        if (!metric->total && !metric->ended.calls && metric->partial)
            metric->counted = false; /* its 0 would be a false one */
        else
            work->merge->nodes[i]->counted |= 1U << event->profile;
    }
}

/* The flag lasts until a reset, so a window has such calls only if it has unwound ones. */
static bool has_ended_late(const struct snapshot_node *node)
{
    return node->flags & HWP_NODE_ENDED_LATE && node->unwound;
}

static void count_calls_below(const struct work *work)
{
    const struct snapshot_thread *from = work->merge->from;
    for (size_t i = from->node_count; i--;) {
        const struct snapshot_node *node = &from->nodes[i];
        uint64_t entries = node->flags & SNAPSHOT_NODE_ASYNC ? node->polls : node->calls;
        if (node->caller != SNAPSHOT_NONE) {
            amount_add(&work->sums[node->caller].folded_calls, entries);
            work->sums[node->caller].has_late_folded |= has_ended_late(node);
        }
        if (node->parent == SNAPSHOT_NONE)
            continue;
        struct calls_below *below = &work->below[node->parent];
        below->has_late |= has_ended_late(node);
        amount_add(&below->direct, entries);
        amount_add(&below->all, amount_sum(entries, work->below[i].all));
    }
}

/* The probe's overhead in each callee's call is subtracted from the caller. The error of that
 * overhead may have the same sign in every call, so it accumulates. The recorded noise covers the
 * overhead inside a call; where there is any noise, the overhead around the call is taken to be
 * uncertain by half, like the inner overhead. */
static void add_probe_errors(const struct work *work, const struct input_event *event)
{
    const struct thread_merge *merge = work->merge;
    const struct hwp_event *file = &merge->input->snapshot->header.events[event->file];
    uint64_t noise = file->probe_noise ? amount_sum(file->probe_noise, file->probe_outer / 2) : 0;
    size_t e = event->profile;
    for (size_t i = 0; noise && i < merge->from->node_count; i++) {
        struct profile_node *node = merge->nodes[i];
        if (!node)
            continue;
        struct function_sums *sums = &work->sums[merge->from->nodes[i].stats];
        double each = (double)noise * (1 + sums->growth);
        double folded = node->recursive ? 0 : (double)sums->folded_calls / sums->outer_nodes;
        uint64_t total = input_value(merge->input, event,
                                     amount_round(each * ((double)work->below[i].all + folded)));
        uint64_t self = input_value(merge->input, event,
                                    amount_round(each * ((double)work->below[i].direct + folded)));
        amount_add(&node->total_error[e], total);
        amount_add(&node->self_error[e], self);
        amount_add(&sums->row.metrics[e].total_error, node->recursive ? 0 : total);
        amount_add(&sums->row.metrics[e].self_error, self);
    }
}

/* The recording does not say on which path a call was only counted, or counted in part. So such a
 * call may be missing from any path of its function. */
static uint8_t gaps_of(const struct work *work, const struct snapshot_node *node,
                       const struct input_event *event)
{
    size_t e = event->file;
    const struct thread_merge *merge = work->merge;
    const struct function_sums *sums = &work->sums[node->stats];
    uint8_t gaps = sums->lacks_calls ? PROFILE_GAP_UNMEASURED : 0;
    if (merge->from->stats[node->stats].by_event[e].partial || snapshot_open_partial(node, e))
        gaps |= PROFILE_GAP_PARTIAL;
    if (node->open && node->open_stale >> e & 1)
        gaps |= PROFILE_GAP_OPEN;
    if (node->resumed || sums->lost_ends)
        gaps |= PROFILE_GAP_RESUMED;
    uint32_t flags = merge->input->snapshot->header.events[e].flags;
    bool counts_kernel = merge->profile->events[event->profile].kernel;
    if (flags & HWP_EVENT_INCOMPLETE || (counts_kernel && !(flags & HWP_EVENT_KERNEL)))
        gaps |= PROFILE_GAP_UNSEEN;
    return gaps;
}

/* A program's entry point is only counted, but it has no caller. */
static bool may_hide_in_callers(const struct work *work, size_t index)
{
    return work->sums[index].lacks_calls &&
           strcmp(work->merge->from->stats[index].function->symbol, "_start") != 0;
}

/* The recording does not say who made a call that was only counted, so that call's cost may be in
 * the self of any other function on the thread. */
static void mark_bounds(const struct work *work, const struct input_event *event)
{
    const struct thread_merge *merge = work->merge;
    const struct snapshot_thread *from = merge->from;
    size_t lacking = 0, e = event->profile;
    for (size_t i = 0; i < from->stats_count; i++)
        lacking += may_hide_in_callers(work, i);
    for (size_t i = 0; i < from->node_count; i++) {
        struct profile_node *node = merge->nodes[i];
        if (!node)
            continue;
        const struct function_sums *sums = &work->sums[from->nodes[i].stats];
        struct profile_metric *metric = &sums->row.metrics[e];
        uint8_t gaps = gaps_of(work, &from->nodes[i], event);
        bool upper = from->nodes[i].open_early >> event->file & 1 ||
                     (!event->file && from->nodes[i].flags & SNAPSHOT_NODE_MAY_BE_GONE);
        bool self_upper = lacking > may_hide_in_callers(work, from->nodes[i].stats);
        bool is_late = has_ended_late(&from->nodes[i]);
        bool self_lower = work->below[i].has_late || sums->has_late_folded;
        metric->gaps |= gaps;
        metric->ended_late |= is_late;
        metric->began_early |= node->function->caveats[PROFILE_EARLY] != NULL;
        metric->self_lower_bound |= self_lower;
        metric->upper_bound |= upper;
        metric->self_upper_bound |= self_upper;
        node->lower_bound |= (uint32_t)(gaps != 0) << e;
        node->upper_bound |= (uint32_t)(upper || is_late) << e;
        node->self_lower_bound |= (uint32_t)self_lower << e;
        node->self_upper_bound |= (uint32_t)self_upper << e;
        merge->profile->events[e].incomplete |= gaps & PROFILE_GAP_UNSEEN;
    }
}

void costs_merge(struct thread_merge *merge)
{
    struct profile *profile = merge->profile;
    const struct snapshot_thread *from = merge->from;
    AUTO_FREE struct function_sums *sums = memory_calloc(from->stats_count, sizeof *sums);
    AUTO_FREE uint64_t *callees = memory_calloc(from->node_count, sizeof *callees);
    AUTO_FREE struct calls_below *below = memory_calloc(from->node_count, sizeof *below);
    const struct work work = {merge, sums, callees, below};
    count_calls(&work);
    count_calls_below(&work);
    place_nodes(&work);
    for (size_t e = 0; e < merge->input->event_count; e++) {
        cost_event(&work, &merge->input->events[e]);
        add_probe_errors(&work, &merge->input->events[e]);
        mark_bounds(&work, &merge->input->events[e]);
    }
    for (size_t i = 0; i < from->node_count; i++)
        if (merge->nodes[i]) /* other processes on this path may have events that this one lacks */
            merge->nodes[i]->lower_bound |= ~merge->input->process->events;
    for (size_t i = 0; i < from->stats_count; i++) {
        struct profile_row *row = &sums[i].row;
        if (!row->metrics)
            continue;
        for (size_t e = 0; e < profile->event_count; e++)
            if (profile->events[e].available && !(merge->input->process->events >> e & 1))
                row->metrics[e].partial = row->measured;
        ARRAY_PUSH(
            profile->store->parts, profile->store->part_count,
            (struct row_part){catalog_function(profile, merge->input, from->stats[i].function),
                              {merge->thread, *row}});
    }
}
