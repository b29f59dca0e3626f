#include "analyzer/output/export/calls.h"

#include "analyzer/profile/records.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <gsl/gsl_statistics_ulong.h>
#include <string.h>

/* Calls are collected up to 1.5 times the limit, and then cut back to the longest. That takes
 * amortised constant time for each call, in whatever order they come. */
struct longest_calls {
    struct calls *calls;
    size_t limit, capacity, call_bytes;
    bool overflowed;
};

/* A slot is a call, then its values. It may move until the last call has been offered. */
static struct kept_call *slot(const struct longest_calls *longest_calls, size_t index)
{
    return (struct kept_call *)(longest_calls->calls->storage + index * longest_calls->call_bytes);
}

static uint64_t length_ns(const struct kept_call *call)
{
    return call->end_ns - call->start_ns;
}

static void keep_longest(struct longest_calls *longest_calls)
{
    struct calls *calls = longest_calls->calls;
    if (calls->count <= longest_calls->limit)
        return;
    AUTO_FREE unsigned long *lengths = memory_calloc(calls->count, sizeof *lengths);
    for (size_t i = 0; i < calls->count; i++)
        lengths[i] = length_ns(slot(longest_calls, i));
    calls->least_ns =
        gsl_stats_ulong_select(lengths, 1, calls->count, calls->count - longest_calls->limit);
    size_t room_for_ties = longest_calls->limit, kept = 0;
    for (size_t i = 0; i < calls->count; i++)
        room_for_ties -= lengths[i] > calls->least_ns;

    for (size_t i = 0; i < calls->count; i++) {
        uint64_t length = length_ns(slot(longest_calls, i));
        if (length < calls->least_ns || (length == calls->least_ns && !room_for_ties))
            continue;
        room_for_ties -= length == calls->least_ns;
        memmove(slot(longest_calls, kept++), slot(longest_calls, i), longest_calls->call_bytes);
    }
    calls->count = kept;
    longest_calls->overflowed = true;
}

struct kept_call calls_view(const struct profile_call *call)
{
    return (struct kept_call){.thread = call->thread,
                              .node = call->node,
                              .goroutine = call->goroutine,
                              .start_ns = call->start_ns,
                              .end_ns = call->end_ns,
                              .counted = call->counted,
                              .unwound = call->unwound,
                              .values = call->values};
}

static void offer(struct longest_calls *longest_calls, const struct profile_call *call, bool open)
{
    struct calls *calls = longest_calls->calls;
    calls->found++;
    if (longest_calls->overflowed && call->end_ns - call->start_ns <= calls->least_ns)
        return;
    if (calls->count == longest_calls->capacity) {
        longest_calls->capacity += longest_calls->capacity / 2 + 1024;
        calls->storage =
            memory_reallocarray(calls->storage, longest_calls->capacity, longest_calls->call_bytes);
    }
    struct kept_call *kept = slot(longest_calls, calls->count++);
    *kept = calls_view(call);
    kept->open = open;
    memcpy(kept + 1, call->values, longest_calls->call_bytes - sizeof *kept);
    if (calls->count > longest_calls->limit + longest_calls->limit / 2)
        keep_longest(longest_calls);
}

static int in_drawing_order(const void *left, const void *right)
{
    const struct kept_call *a = *(const struct kept_call *const *)left;
    const struct kept_call *b = *(const struct kept_call *const *)right;
    if (a->thread != b->thread)
        return ORDER(a->thread->index, b->thread->index);
    if (a->goroutine != b->goroutine)
        return ORDER(a->goroutine, b->goroutine);
    if (a->start_ns != b->start_ns)
        return ORDER(a->start_ns, b->start_ns);
    if (a->end_ns != b->end_ns)
        return ORDER(b->end_ns, a->end_ns);
    return ORDER(a->node->depth, b->node->depth);
}

static bool lies_below(const struct profile_node *node, const struct profile_node *above)
{
    while (node->depth > above->depth)
        if ((node = node->parent) == above)
            return true;
    return false;
}

/* An open call's start is computed from its time, which excludes pauses and the probe's overhead.
 * So the start can be later than some of its callees' starts. This moves items[late] back to the
 * first of those callees. */
static void enclose_callees(struct kept_call **items, size_t late)
{
    struct kept_call *open = items[late];
    size_t first = late;
    uint64_t earliest_ns = 0;
    for (; first && items[first - 1]->thread == open->thread; first--) {
        const struct kept_call *before = items[first - 1];
        if (!lies_below(before->node, open->node)) {
            earliest_ns = before->open ? 0 : before->end_ns; /* it may have had such callees too */
            break;
        }
    }
    while (first < late && items[first]->start_ns < earliest_ns)
        first++;
    open->start_ns = items[first]->start_ns;
    memmove(&items[first + 1], &items[first], (late - first) * sizeof(void *));
    items[first] = open;
}

/* Fibers' calls on one thread may overlap with neither inside the other, and viewers drop or
 * misplace such a slice. So the later one is drawn up to the end of the earlier one. */
static void cut_crossing_calls(const struct calls *calls)
{
    AUTO_FREE const struct kept_call **around = memory_calloc(calls->count, sizeof(void *));
    size_t depth = 0;
    for (size_t i = 0; i < calls->count; i++) {
        struct kept_call *call = calls->items[i];
        while (depth && (!calls_share_track(around[depth - 1], call) ||
                         around[depth - 1]->end_ns <= call->start_ns))
            depth--;
        if (call->open || call->node->function->is_async)
            continue;
        call->cut = depth && call->end_ns > around[depth - 1]->end_ns;
        if (call->cut)
            call->end_ns = around[depth - 1]->end_ns;
        around[depth++] = call;
    }
}

static void offer_open_calls(struct longest_calls *longest_calls, const struct scope *scope)
{
    for (size_t i = 0; i < scope->profile->open_call_count; i++) {
        const struct profile_call *call = &scope->profile->open_calls[i];
        bool in_range = call->start_ns <= scope->to_ns && call->end_ns >= scope->from_ns;
        if (in_range && scope->has_node[call->node->index])
            offer(longest_calls, call, true);
    }
}

int calls_collect(struct calls *calls, const struct scope *scope, size_t usual_limit,
                  struct error *err)
{
    *calls = (struct calls){0};
    struct longest_calls longest_calls = {
        .calls = calls,
        .limit = scope->options->max_calls ? scope->options->max_calls : usual_limit,
        .call_bytes = sizeof(struct kept_call) + scope->profile->event_count * sizeof(uint64_t),
    };
    struct records *records = records_open(scope->profile, scope->from_ns, scope->to_ns);
    struct profile_call call;
    int status;
    while ((status = records_next(records, &call, err)) > 0)
        if (scope->has_node[call.node->index])
            offer(&longest_calls, &call, false);
    records_close(records);
    if (status < 0) {
        calls_free(calls);
        return status;
    }
    offer_open_calls(&longest_calls, scope);
    keep_longest(&longest_calls);

    calls->items = memory_calloc(calls->count, sizeof(void *));
    for (size_t i = 0; i < calls->count; i++) {
        struct kept_call *kept = slot(&longest_calls, i);
        kept->values = (const uint64_t *)(kept + 1);
        calls->items[i] = kept;
    }
    ARRAY_SORT(calls->items, calls->count, in_drawing_order);
    for (size_t i = 0; i < calls->count; i++)
        if (calls->items[i]->open)
            enclose_callees(calls->items, i);
    cut_crossing_calls(calls);
    return 0;
}

void calls_free(struct calls *calls)
{
    free(calls->items);
    free(calls->storage);
}

static char *past_the_ring(const struct profile *profile)
{
    if (profile->ring_overwritten && profile->ring_records)
        return memory_asprintf(
            "the ring no longer has the %s earliest calls (a larger %s keeps more)",
            number_count(profile->ring_overwritten).text, profile_ring_setting(profile));
    bool any_ended = false;
    for (size_t i = 0; i < profile->function_count; i++)
        any_ended |= profile->functions[i]->row.metrics[PROFILE_TIME].ended.calls > 0;
    if (any_ended && !profile->ring_records)
        return memory_strdup(
            "the recording has totals but no ended calls (record without HWPROF_RING=0)");
    return NULL;
}

char *calls_missing(const struct calls *calls, const struct scope *scope)
{
    AUTO_FREE char *ring = past_the_ring(scope->profile);
    const char *also = ring ? "; " : "", *more = ring ? ring : "";
    if (calls->found > calls->count)
        return memory_asprintf(
            "kept the longest %s of %s calls, down to %s (for the rest, export with "
            "--from and --to, --function, --thread or --max-calls)%s%s",
            number_count(calls->count).text, number_count(calls->found).text,
            number_duration((double)calls->least_ns).text, also, more);
    if (!calls->count && (scope->from_ns || scope->to_ns != UINT64_MAX))
        return memory_asprintf("no call lies in that range%s%s", also, more);
    return ring ? memory_strdup(ring) : NULL;
}
