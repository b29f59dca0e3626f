/* read_thread: the lists that hang from one thread, with their references turned into indexes. */
#include "analyzer/recording/reader.h"
#include "analyzer/recording/slow_calls.h"
#include "analyzer/recording/slow_waits.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

/* Far above the library's own limit. It keeps every walk over a profile shallow. */
enum { DEEPEST_PATH = 4096 };

struct link {
    hwp_ref ref;
    uint32_t index;
};

struct thread_reader {
    struct reader *reader;
    struct snapshot_thread *thread;
    struct thread_clock clock;
    struct link *nodes;     /* by ref */
    struct link *functions; /* to stats, by the function's ref; only once a folded node needs it */
};

static const void *object_at(const struct thread_reader *in, hwp_ref ref)
{
    return in->reader->mapping.bytes + ref;
}

static uint32_t follow(const struct link *links, size_t count, hwp_ref ref)
{
    const struct link *link = SNAPSHOT_FIND(links, count, ref);
    return link ? link->index : SNAPSHOT_NONE;
}

static void read_all_stats(struct thread_reader *in, hwp_ref ref)
{
    struct snapshot_thread *thread = in->thread;
    const struct hwp_function_stats *file;
    for (; (file = reader_take(in->reader, HWP_SECTION_FUNCTION_STATS, ref)); ref = file->next) {
        struct snapshot_stats stats = {.ref = ref};
        reader_stats(in->reader, &in->clock, file, &stats);
        if (stats.function)
            ARRAY_PUSH(thread->stats, thread->stats_count, stats);
    }
    ARRAY_SORT(thread->stats, thread->stats_count, snapshot_by_ref);
    READER_KEEP(in->reader, thread->stats, thread->stats_count);
}

static void read_nodes(struct thread_reader *in, hwp_ref ref)
{
    struct snapshot_thread *thread = in->thread;
    AUTO_FREE struct snapshot_node *newest_first = NULL;
    size_t count = 0;
    const struct hwp_node *file;
    for (; (file = reader_take(in->reader, HWP_SECTION_NODES, ref)); ref = file->next) {
        struct snapshot_node node = {.ref = ref, .flags = PEEK(file->flags)};
        reader_node(in->reader, &in->clock, file, &node);
        ARRAY_PUSH(newest_first, count, node);
    }
    thread->nodes = arena_alloc(&in->reader->snapshot->arena, count, sizeof *thread->nodes);
    thread->node_count = count;
    in->nodes = memory_calloc(count, sizeof *in->nodes);
    for (size_t i = 0; i < count; i++) {
        thread->nodes[i] = newest_first[count - 1 - i];
        in->nodes[i] = (struct link){thread->nodes[i].ref, (uint32_t)i};
    }
    ARRAY_SORT(in->nodes, count, snapshot_by_ref);
}

static uint32_t stats_of_function(struct thread_reader *in, hwp_ref function)
{
    const struct snapshot_thread *thread = in->thread;
    if (!in->functions) {
        in->functions = memory_calloc(thread->stats_count, sizeof *in->functions);
        for (size_t i = 0; i < thread->stats_count; i++)
            in->functions[i] = (struct link){thread->stats[i].function->ref, (uint32_t)i};
        ARRAY_SORT(in->functions, thread->stats_count, snapshot_by_ref);
    }
    return follow(in->functions, thread->stats_count, function);
}

static void link_nodes(struct thread_reader *in)
{
    const struct snapshot_thread *thread = in->thread;
    struct mapping *mapping = &in->reader->mapping;
    AUTO_FREE uint32_t *depths = memory_calloc(thread->node_count, sizeof *depths);
    for (size_t i = 0; i < thread->node_count && !mapping->status; i++) {
        struct snapshot_node *node = &thread->nodes[i];
        const struct hwp_node *file = object_at(in, node->ref);
        const struct snapshot_stats *stats =
            SNAPSHOT_FIND(thread->stats, thread->stats_count, file->stats);
        hwp_ref parent = PEEK(file->parent);
        node->stats = stats ? (uint32_t)(stats - thread->stats) : 0;
        node->parent = parent ? follow(in->nodes, thread->node_count, parent) : SNAPSHOT_NONE;
        node->caller =
            !parent && file->caller ? stats_of_function(in, file->caller) : SNAPSHOT_NONE;
        if (!stats || stats->function->ref != file->function)
            mapping_fail(mapping, node->ref, "a call path", "has no function");
        else if (parent && node->parent >= i)
            mapping_fail(mapping, node->ref, "a call path", "has no caller");
        else if (parent && (depths[i] = depths[node->parent] + 1) > DEEPEST_PATH)
            mapping_fail(mapping, node->ref, "a call path", "is impossibly deep");
    }
}

static void read_stacks(struct thread_reader *in, hwp_ref ref)
{
    struct reader *reader = in->reader;
    struct snapshot_thread *thread = in->thread;
    struct hwp_stack fixed;
    for (struct snapshot_stack stack; reader_stack(reader, ref, &fixed, &stack); ref = fixed.next) {
        stack.node = follow(in->nodes, thread->node_count, fixed.node);
        if (stack.node != SNAPSHOT_NONE && stack.kind == HWP_STACK_CALLS)
            ARRAY_PUSH(thread->stacks, thread->stack_count, stack);
    }
    ARRAY_SORT(thread->stacks, thread->stack_count, snapshot_by_ref);
    READER_KEEP(reader, thread->stacks, thread->stack_count);
}

/* `kept` is NULL for a call in the array `slowest`. */
static void read_slow_call(struct thread_reader *in, const struct hwp_slow_call *file,
                           const struct hwp_kept_call *kept)
{
    struct snapshot_thread *thread = in->thread;
    struct snapshot_call call = {.end_ticks = PEEK(file->end_ticks)};
    if (!call.end_ticks)
        return;
    const struct snapshot_stack *stack =
        SNAPSHOT_FIND(thread->stacks, thread->stack_count, PEEK(file->stack));
    call.stack = stack ? (uint32_t)(stack - thread->stacks) : SNAPSHOT_NONE;
    call.node = follow(in->nodes, thread->node_count, PEEK(file->node));
    call.flags = PEEK(file->flags);
    call.missing = PEEK(file->missing);
    call.elapsed_ticks = PEEK(file->elapsed_ticks);
    call.values = reader_counts(in->reader, HWP_SECTION_SLOW_CALLS, file);
    call.pid = in->reader->snapshot->header.pid;
    call.tid = thread->lives == 1 ? thread->tid : 0;
    call.goroutine = kept ? PEEK(kept->goroutine) : 0;
    hwp_ref details_ref = kept ? PEEK(kept->details) : 0;
    AUTO_FREE struct hwp_call_details *details = slow_calls_copy_details(in->reader, details_ref);
    slow_waits_read(in->reader, kept ? PEEK(kept->waits) : 0, &call);
    for (size_t i = 0; i < call.wait_count; i++)
        call.waits[i].node = follow(in->nodes, thread->node_count, call.waits[i].node);
    if (call.node == SNAPSHOT_NONE || PEEK(file->end_ticks) != call.end_ticks)
        return;
    if (details)
        slow_calls_read_details(in->reader, details_ref, details, &call);
    ARRAY_PUSH(thread->slowest, thread->slowest_count, call);
}

static void read_slowest(struct thread_reader *in)
{
    struct snapshot_thread *thread = in->thread;
    size_t size = reader_size(in->reader, HWP_SECTION_SLOW_CALLS);
    for (size_t c = 0; c < thread->stats_count; c++) {
        const struct hwp_function_stats *stats = object_at(in, thread->stats[c].ref);
        const char *calls = mapping_take(&in->reader->mapping, PEEK(stats->slowest),
                                         HWP_SLOWEST * size, "a list of slow calls");
        for (size_t i = 0; calls && i < HWP_SLOWEST; i++)
            read_slow_call(in, (const void *)(calls + i * size), NULL);
        const struct hwp_kept_call *kept;
        for (hwp_ref ref = in->reader->snapshot->header.version > 1 ? PEEK(stats->kept_calls) : 0;
             (kept = mapping_take(&in->reader->mapping, ref, sizeof *kept + size, "a slow call"));
             ref = kept->next)
            read_slow_call(in, (const void *)(kept + 1), kept);
    }
    READER_KEEP(in->reader, thread->slowest, thread->slowest_count);
}

void reader_thread(struct reader *reader, const struct hwp_thread *file,
                   struct snapshot_thread *thread)
{
    struct snapshot *snapshot = reader->snapshot;
    struct thread_reader in = {.reader = reader, .thread = thread};
    reader_clock(reader, file, &in.clock);
    const struct hwp_thread *copy = &in.clock.thread;
    char *name = arena_alloc(&snapshot->arena, sizeof copy->name + 1, 1);
    thread->name = text_utf8_in(&snapshot->arena, memcpy(name, copy->name, sizeof copy->name));
    thread->tid = copy->tid;
    thread->lives = MAX(copy->lives, 1);
    thread->ended = copy->flags & HWP_THREAD_ENDED;
    thread->first_ticks = copy->first_ticks;
    thread->read_ticks = in.clock.oldest_ticks;
    thread->last_ticks = in.clock.newest_ticks;
    snapshot->to_ticks = MAX(snapshot->to_ticks, in.clock.newest_ticks);

    /* The stats are listed after the nodes, so each node's stats are among them. */
    hwp_ref nodes = PEEK(file->nodes);
    read_all_stats(&in, PEEK(file->stats));
    read_nodes(&in, nodes);
    link_nodes(&in);
    if (reader->with_stacks && !in.clock.behind)
        read_stacks(&in, PEEK(file->stacks));
    if (reader->with_slowest && !in.clock.behind)
        read_slowest(&in);
    free(in.nodes);
    free(in.functions);
}
