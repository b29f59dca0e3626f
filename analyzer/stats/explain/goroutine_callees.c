#include "analyzer/stats/explain/goroutine_callees.h"

#include "analyzer/profile/records.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

/* One goroutine's calls on one path do not overlap, unless the path is past the limits. */
static int by_place(const void *left, const void *right)
{
    const struct tail_call *a = *(struct tail_call *const *)left,
                           *b = *(struct tail_call *const *)right;
    return ORDER(a->thread->index, b->thread->index)
               ?: ORDER(a->goroutine, b->goroutine)
                  ?: ORDER(a->node->index, b->node->index) ?: ORDER(a->start_ns, b->start_ns);
}

/* The number of calls that do not come after `key`. */
static size_t count_up_to(struct tail_call *const *calls, size_t count, const struct tail_call *key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (by_place(&calls[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A call that is both slow and typical is in `calls` twice. */
static void add_to_callers(struct tail_call *const *calls, size_t count,
                           const struct profile_call *callee)
{
    const struct tail_call key = {.node = callee->node->parent,
                                  .thread = callee->thread,
                                  .goroutine = callee->goroutine,
                                  .start_ns = callee->start_ns};
    for (size_t i = count_up_to(calls, count, &key); i--;) {
        struct tail_call *caller = calls[i];
        if (caller->thread != key.thread || caller->goroutine != key.goroutine ||
            caller->node != key.node || caller->end_ns < callee->end_ns)
            return;
        tail_add_cost(
            &caller->callees, &caller->callee_count,
            (struct callee_cost){callee->node->function, 1, callee->values[PROFILE_TIME]});
    }
}

int goroutine_callees_find(const struct profile *profile, struct tail *tails, size_t count,
                           struct error *err)
{
    AUTO_FREE struct tail_call **calls = NULL;
    size_t call_count = 0;
    for (const struct tail *tail = tails; tail < tails + count; tail++) {
        const struct group groups[] = {tail->slow, tail->typical};
        for (size_t g = 0; tail->function->is_go && !tail->from_totals && g < COUNT_OF(groups); g++)
            for (size_t i = 0; i < groups[g].count; i++)
                if (groups[g].calls[i]->node->first_child)
                    ARRAY_PUSH(calls, call_count, groups[g].calls[i]);
    }
    if (!call_count)
        return 0;
    ARRAY_SORT(calls, call_count, by_place);
    struct records *records = records_open(profile, 0, UINT64_MAX);
    struct profile_call call;
    int status;
    while ((status = records_next(records, &call, err)) > 0)
        if (call.goroutine && call.node->parent)
            add_to_callers(calls, call_count, &call);
    records_close(records);
    return status;
}
