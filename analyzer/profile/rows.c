/* rows: sums what each thread did in a function into that function's row. */
#include "analyzer/profile/store.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static struct profile_metric sum_metrics(struct profile_store *store, const struct row_part *parts,
                                         size_t count, size_t e)
{
    struct profile_metric sum = {0};
    AUTO_FREE const struct distribution **ended = memory_calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        const struct profile_metric *part = &parts[i].thread_row.row.metrics[e];
        sum.counted |= part->counted;
        sum.estimated |= part->estimated;
        sum.gaps |= part->gaps;
        if (!part->counted && (part->partial || parts[i].thread_row.row.calls))
            sum.gaps |= part->partial ? PROFILE_GAP_PARTIAL : PROFILE_GAP_UNMEASURED;
        sum.upper_bound |= part->upper_bound;
        sum.self_upper_bound |= part->self_upper_bound;
        sum.ended_late |= part->ended_late;
        sum.began_early |= part->began_early;
        sum.self_lower_bound |= part->self_lower_bound;
        amount_add(&sum.total_error, part->total_error);
        amount_add(&sum.self_error, part->self_error);
        amount_add(&sum.total, part->total);
        amount_add(&sum.self, part->self);
        amount_add(&sum.partial, part->partial);
        amount_add(&sum.stood_for, part->stood_for);
        sum.margin += part->margin * part->margin; /* threads are sampled independently */
        sum.mean += part->mean * (double)part->ended.calls;
        ended[i] = &part->ended;
    }
    sum.margin = sqrt(sum.margin);
    sum.ended = distribution_merge(ended, count, &store->arena);
    sum.mean = fmin(fmax(sum.mean / (double)MAX(sum.ended.calls, 1), (double)sum.ended.min),
                    (double)sum.ended.max);
    return sum;
}

static struct profile_row sum_rows(struct profile *profile, const struct row_part *parts,
                                   size_t count)
{
    struct profile_row sum = parts[0].thread_row.row;
    for (size_t i = 1; i < count; i++) {
        const struct profile_row *part = &parts[i].thread_row.row;
        amount_add(&sum.calls, part->calls);
        amount_add(&sum.open, part->open);
        amount_add(&sum.polls, part->polls);
        amount_add(&sum.wait_ns, part->wait_ns);
        amount_add(&sum.unwound, part->unwound);
        amount_add(&sum.measured, part->measured);
        amount_add(&sum.skipped_calls, part->skipped_calls);
        sum.open_age_ns = MAX(sum.open_age_ns, part->open_age_ns);
    }
    if (count > 1)
        sum.metrics =
            arena_alloc(&profile->store->arena, profile->event_count, sizeof *sum.metrics);
    for (size_t e = 0; e < profile->event_count; e++) {
        const struct profile_event *event = &profile->events[e];
        struct profile_metric *metric = &sum.metrics[e];
        if (count > 1 && event->available)
            *metric = sum_metrics(profile->store, parts, count, e);
        metric->lower_bound = metric->gaps != 0;
        metric->call_error =
            metric->total_error / MAX(amount_sum(sum.measured, sum.skipped_calls), 1);
        uint64_t noise = amount_sum(event->probe_noise, metric->call_error);
        metric->within_noise =
            metric->ended.calls && noise && distribution_percentile(&metric->ended, 50) <= noise;
    }
    return sum;
}

/* `parts` are all of one function, by thread. A reloaded module has several on one thread. */
static void finish_function(struct profile *profile, const struct row_part *parts, size_t count)
{
    struct profile_function *function = parts->function;
    function->row = sum_rows(profile, parts, count);
    function->thread_rows =
        arena_alloc(&profile->store->arena, count, sizeof *function->thread_rows);
    for (size_t first = 0, end = 0; first < count && parts[first].thread_row.thread; first = end) {
        while (end < count && parts[end].thread_row.thread == parts[first].thread_row.thread)
            end++;
        function->thread_rows[function->thread_row_count++] = (struct profile_thread_row){
            parts[first].thread_row.thread,
            end - first == count ? function->row : sum_rows(profile, parts + first, end - first)};
    }
}

static int by_falling_time(const void *left, const void *right)
{
    const struct profile_function *a = *(void *const *)left, *b = *(void *const *)right;
    uint64_t a_time = a->row.metrics[PROFILE_TIME].total,
             b_time = b->row.metrics[PROFILE_TIME].total;
    if (a_time != b_time)
        return ORDER(b_time, a_time);
    if (a->row.calls != b->row.calls)
        return ORDER(b->row.calls, a->row.calls);
    int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : ORDER(a->index, b->index);
}

void rows_finish(struct profile *profile)
{
    /* The parts are in thread order, with unattributed calls last; a counting sort keeps that
     * order. */
    struct profile_store *store = profile->store;
    AUTO_FREE size_t *ends = memory_calloc(profile->function_count + 1, sizeof *ends);
    AUTO_FREE struct row_part *sorted = memory_calloc(store->part_count, sizeof *sorted);
    for (size_t i = 0; i < store->part_count; i++)
        ends[store->parts[i].function->index + 1]++;
    for (size_t f = 0; f < profile->function_count; f++)
        ends[f + 1] += ends[f];
    for (size_t i = 0; i < store->part_count; i++)
        sorted[ends[store->parts[i].function->index]++] = store->parts[i];
    free(store->parts);

    for (size_t f = 0, first = 0; f < profile->function_count; first = ends[f++])
        finish_function(profile, sorted + first, ends[f] - first);
    ARRAY_SORT(profile->functions, profile->function_count, by_falling_time);
    for (size_t f = 0; f < profile->function_count; f++)
        profile->functions[f]->index = f;
}
