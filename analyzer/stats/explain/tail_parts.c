#include "analyzer/stats/explain/tail_parts.h"

#include "analyzer/profile/records.h"
#include "common/util/util.h"

struct known_part {
    UT_hash_handle hh;
    struct part_place {
        const struct tail_call *call;
        const struct profile_node *node;
    } place;
    struct tail_part *part;
};

struct finder {
    const struct profile *profile;
    struct tail_events events;
    struct tail **tails;      /* by function index; NULL for the others */
    struct tail_call **calls; /* in the order of by_place */
    size_t count;
    struct known_part *parts;
    struct arena arena;
};

/* The calls of one thread or goroutine on one path do not overlap, unless the path is past the
 * limits. */
static int by_place(const void *left, const void *right)
{
    const struct tail_call *a = *(struct tail_call *const *)left,
                           *b = *(struct tail_call *const *)right;
    return ORDER(a->thread->index, b->thread->index)
               ?: ORDER(a->goroutine, b->goroutine)
                  ?: ORDER(a->node->index, b->node->index) ?: ORDER(a->start_ns, b->start_ns);
}

/* The number of calls that do not come after `key`. */
static size_t count_up_to(const struct finder *finder, const struct tail_call *key)
{
    size_t low = 0;
    for (size_t high = finder->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (by_place(&finder->calls[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct tail_part *part_at(struct finder *finder, struct tail_call *call,
                                 const struct profile_node *node)
{
    const struct part_place place = {call, node};
    unsigned hash = (unsigned)(((uintptr_t)call + node->index) * 0x9e3779b97f4a7c15 >> 32);
    struct known_part *known;
    HASH_FIND_BYHASHVALUE(hh, finder->parts, &place, sizeof place, hash, known);
    if (known)
        return known->part;
    struct tail_part *part =
        arena_alloc(&finder->tails[call->node->function->index]->arena, 1,
                    sizeof *part + finder->profile->event_count * sizeof *part->values);
    *part = (struct tail_part){node, .next = call->parts, .counted = UINT32_MAX};
    known = arena_alloc(&finder->arena, 1, sizeof *known);
    known->place = place;
    known->part = part;
    call->parts = part;
    HASH_ADD_BYHASHVALUE(hh, finder->parts, place, sizeof place, hash, known);
    return part;
}

static void add_record(struct finder *finder, struct tail_call *call,
                       const struct profile_call *record)
{
    uint64_t own_ns = record->values[PROFILE_TIME] - tail_lost_ns(&finder->events, record);
    struct tail_part *part = part_at(finder, call, record->node);
    part->calls++;
    part->counted &= record->counted;
    part->values[PROFILE_TIME] += own_ns;
    for (size_t e = PROFILE_TIME + 1; e < finder->profile->event_count; e++)
        part->values[e] += record->values[e];
    if (record->goroutine && record->node->parent == call->node)
        tail_add_cost(&call->callees, &call->callee_count,
                      (struct callee_cost){record->node->function, 1, own_ns});
}

/* A call that is both slow and typical is among the calls twice. */
static void add_below(struct finder *finder, const struct profile_node *above,
                      const struct profile_call *record)
{
    const struct tail_call key = {.node = above,
                                  .thread = record->thread,
                                  .goroutine = record->goroutine,
                                  .start_ns = record->start_ns};
    for (size_t i = count_up_to(finder, &key); i--;) {
        struct tail_call *call = finder->calls[i];
        if (call->thread != key.thread || call->goroutine != key.goroutine || call->node != above ||
            call->end_ns < record->end_ns)
            return;
        add_record(finder, call, record);
    }
}

/* The calls of an async function overlap, so time cannot tell whose a record is. Only the time of
 * their direct callees is known. */
static void copy_callees(struct finder *finder, struct tail_call *call)
{
    for (const struct profile_node *node = call->node->first_child; node; node = node->next_sibling)
        for (const struct callee_cost *cost = call->callees;
             cost < END_OF(call->callees, call->callee_count); cost++)
            if (cost->function == node->function) {
                struct tail_part *part = part_at(finder, call, node);
                part->calls = cost->calls;
                part->counted = 1 << PROFILE_TIME;
                part->values[PROFILE_TIME] = cost->time_ns;
            }
}

static void take_group(struct finder *finder, const struct group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        struct tail_call *call = group->calls[i];
        if (call->node->function->is_async && call->callee_count)
            copy_callees(finder, call);
        else if (!call->node->function->is_async && call->node->first_child)
            ARRAY_PUSH(finder->calls, finder->count, call);
    }
}

static int read_records(struct finder *finder, struct error *err)
{
    ARRAY_SORT(finder->calls, finder->count, by_place);
    struct records *records = records_open(finder->profile, 0, UINT64_MAX);
    struct profile_call record;
    int status;
    while ((status = records_next(records, &record, err)) > 0)
        for (const struct profile_node *above = record.node->parent; above; above = above->parent)
            if (finder->tails[above->function->index])
                add_below(finder, above, &record);
    records_close(records);
    return status;
}

int tail_parts_find(const struct profile *profile, struct tail *tails, size_t count,
                    struct error *err)
{
    struct finder finder = {profile, tail_events_of(profile),
                            .tails = memory_calloc(profile->function_count, sizeof(struct tail *))};
    for (struct tail *tail = tails; tail < END_OF(tails, count); tail++) {
        if (tail->from_totals)
            continue;
        finder.tails[tail->function->index] = tail;
        take_group(&finder, &tail->slow);
        take_group(&finder, &tail->typical);
    }
    int status = finder.count ? read_records(&finder, err) : 0;
    HASH_CLEAR(hh, finder.parts);
    arena_free(&finder.arena);
    free(finder.calls);
    free(finder.tails);
    return status;
}
