/* read_async: the instances of async functions. Their nodes have been read as ordinary ones, whose
 * calls are polls; see hwp_async_node. */
#include "analyzer/recording/reader.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <sys/param.h>

struct async_link {
    hwp_ref ref;
    struct snapshot_node *node;
    const struct snapshot_function *function;
    bool is_joined;
};

struct async_reader {
    struct reader *reader;
    struct async_link *links; /* by ref */
    size_t link_count;
};

static void list_nodes(struct async_reader *in)
{
    const struct snapshot *snapshot = in->reader->snapshot;
    for (size_t t = 0; t < snapshot->thread_count; t++) {
        const struct snapshot_thread *thread = &snapshot->threads[t];
        for (struct snapshot_node *node = thread->nodes;
             node < END_OF(thread->nodes, thread->node_count); node++) {
            const struct snapshot_function *function = thread->stats[node->stats].function;
            if (function->flags & HWP_FUNCTION_ASYNC)
                ARRAY_PUSH(in->links, in->link_count,
                           (struct async_link){node->ref, node, function, false});
        }
    }
    ARRAY_SORT(in->links, in->link_count, snapshot_by_ref);
}

/* Returns whether they count. */
static bool add_waits(struct reader *reader, const struct hwp_waits *waits,
                      struct snapshot_node *node)
{
    if (reader->all_void || PEEK(waits->generation) != reader->generation)
        return false;
    amount_add(&node->calls, mapping_count(&reader->mapping, &waits->begun));
    amount_add(&node->self_wait, mapping_count(&reader->mapping, &waits->self_wait));
    amount_add(&node->wait, mapping_count(&reader->mapping, &waits->wait));
    return true;
}

static void join_node(struct reader *reader, const struct hwp_async_node *file,
                      struct snapshot_node *node)
{
    struct mapping *mapping = &reader->mapping;
    node->flags |= SNAPSHOT_NODE_ASYNC;
    node->polls = node->calls;
    node->calls = node->resumed = 0;
    uint64_t ended = mapping_count(mapping, &file->ended);
    bool is_current = add_waits(reader, &file->own, node);
    add_waits(reader, &file->foreign, node);
    node->calls += is_current ? 0 : node->open; /* polls that have been open since a reset */
    node->ended = is_current ? ended : 0;
    const struct hwp_node *polled = (const void *)(mapping->bytes + node->ref);
    node->unwound = MIN(mapping_count(mapping, &polled->unwound), node->ended);
    for (size_t e = 0; e < reader->event_count; e++)
        node->ended_total[e] =
            is_current
                ? mapping_count(mapping, reader_by_event(reader, HWP_SECTION_ASYNC_NODES, file, e))
                : 0;
}

/* How long ago the function was restored, after which its instances were not followed. */
static uint64_t unseen_ticks(const struct snapshot *snapshot,
                             const struct snapshot_function *function)
{
    const struct snapshot_span *last = function->intervals;
    while (last && last->next)
        last = last->next;
    return last ? amount_less(snapshot->to_ticks, last->end) : 0;
}

static void add_waiter(const struct async_reader *in, const struct hwp_waiter *file)
{
    const struct snapshot *snapshot = in->reader->snapshot;
    uint32_t word = PEEK(file->node), flags = word % HWP_ALIGN;
    const struct async_link *link =
        word ? SNAPSHOT_FIND(in->links, in->link_count, word - flags) : NULL;
    bool is_current = !in->reader->all_void && PEEK(file->generation) == in->reader->generation;
    uint64_t since = is_current ? PEEK(file->since) : 0;
    if (!link || !link->is_joined || PEEK(file->node) != word)
        return;
    struct snapshot_node *node = link->node;
    uint64_t until = amount_less(snapshot->active_ticks, unseen_ticks(snapshot, link->function));
    node->open++;
    node->calls += !is_current;
    amount_add(&node->wait, amount_less(until, since));
    amount_add(&node->self_wait, flags & HWP_WAITER_ON_CALLEE ? 0 : amount_less(until, since));
    if (flags & HWP_WAITER_PARTIAL && is_current)
        node->open_missing = UINT32_MAX;
    if (snapshot->state == PROCESS_KILLED)
        node->open_stale |= 1;
    /* A future that a running process has dropped unseen soon has its address taken. */
    if (flags & HWP_WAITER_MAY_BE_GONE && snapshot->state == PROCESS_EXITED)
        node->flags |= SNAPSHOT_NODE_MAY_BE_GONE;
}

void reader_async(struct reader *reader, const hwp_ref heads[HWP_SECTIONS])
{
    if (reader->mapping.status || !reader_size(reader, HWP_SECTION_ASYNC_NODES) ||
        !reader_size(reader, HWP_SECTION_WAITERS))
        return;
    struct async_reader in = {.reader = reader};
    list_nodes(&in);
    const struct hwp_async_node *async;
    for (hwp_ref ref = heads[HWP_SECTION_ASYNC_NODES];
         (async = reader_take(reader, HWP_SECTION_ASYNC_NODES, ref)); ref = async->next) {
        struct async_link *link = SNAPSHOT_FIND(in.links, in.link_count, async->node);
        if (link && !link->is_joined) {
            join_node(reader, async, link->node);
            link->is_joined = true;
        }
    }
    const struct hwp_waiters *waiters;
    for (hwp_ref ref = heads[HWP_SECTION_WAITERS];
         (waiters = reader_take(reader, HWP_SECTION_WAITERS, ref)); ref = waiters->next)
        for (size_t i = 0; i < HWP_WAITERS; i++)
            add_waiter(&in, &waiters->items[i]);
    free(in.links);
}
