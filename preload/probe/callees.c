#include "preload/probe/callees.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/probe/call_tree.h"

#include <string.h>
#include <sys/param.h>

enum {
    PATHS_MAX = 128, /* in a tree, before the HWP_CALLEES with the most time are chosen */
    BASELINES = 8,
    BASELINE_CHUNKS = 16, /* a call gets one when it has outlasted one to two times as many */
    BASELINE_NODES_MAX = 2048,
    CHUNKS_MAX = 256, /* that are read for one call */
    CACHED_NODES = 64,
    ROOT = 0,
    OUTSIDE = UINT16_MAX,
};

/* Path 0 is the call itself. Sums wrap, since those of a baseline are negative. */
struct tree {
    hwp_ref node;
    uint32_t generation;
    uint64_t start_ticks;
    uint32_t count; /* 0 for a baseline that is free */
    bool lacks_calls;
    struct path {
        hwp_ref function;
        uint16_t parent, missing;
        uint16_t children, number; /* as it is written */
        uint64_t calls, value[HWP_MAX_EVENTS];
    } paths[PATHS_MAX];
};

/* One mapping for a thread, of which most is never touched. */
struct callee_work {
    uint32_t chunks;       /* since `passed_ticks` */
    uint64_t passed_ticks; /* the calls that began before this get baselines next */
    uint64_t goroutine;
    uint32_t root_depth, chunks_left;
    struct cached_node {
        hwp_ref node;
        uint16_t path;
    } cache[CACHED_NODES];
    hwp_ref functions[PATHS_DEPTH_MAX + 1], nodes[PATHS_DEPTH_MAX + 1];
    struct hwp_chunk copy;
    struct tree tree, baselines[BASELINES];
};

/* ---- From nodes to paths ---- */

/* Lists a node and its callers, innermost first. Returns their number, or 0 if some are not known.
 */
static uint32_t list_callers(const struct thread *thread, hwp_ref ref)
{
    struct callee_work *work = thread->callee_work;
    uint32_t depth = 0;
    for (; ref; depth++) {
        const struct hwp_node *node =
            ref % HWP_ALIGN ? NULL : recording_find(thread->recording, ref, sizeof *node);
        if (!node || depth > PATHS_DEPTH_MAX || node->flags & HWP_NODE_FOLDED)
            return 0;
        work->nodes[depth] = ref;
        work->functions[depth] = node->function;
        ref = __atomic_load_n(&node->parent, __ATOMIC_RELAXED);
    }
    return depth;
}

static uint16_t find_child(const struct thread *thread, struct tree *tree, uint16_t parent,
                           hwp_ref function)
{
    for (uint32_t i = parent + 1U; i < tree->count; i++)
        if (tree->paths[i].parent == parent && tree->paths[i].function == function)
            return (uint16_t)i;
    if (tree->count == PATHS_MAX) {
        tree->lacks_calls = true;
        return OUTSIDE;
    }
    struct path *path = &tree->paths[tree->count];
    memset(path, 0, offsetof(struct path, value) + thread->events->count * sizeof *path->value);
    path->function = function;
    path->parent = parent;
    return (uint16_t)tree->count++;
}

/* A goroutine's call has a node on each of its threads, so only its function is compared. */
static uint16_t find_path(const struct thread *thread, struct tree *tree, hwp_ref node)
{
    struct callee_work *work = thread->callee_work;
    struct cached_node *cached = &work->cache[node / 64 % CACHED_NODES];
    if (cached->node == node)
        return cached->path;
    uint32_t depth = list_callers(thread, node), below = depth - work->root_depth;
    tree->lacks_calls |= !depth;
    bool is_below = depth > work->root_depth &&
                    (work->goroutine ? work->functions[below] == tree->paths[ROOT].function
                                     : work->nodes[below] == tree->node);
    uint16_t path = is_below ? ROOT : OUTSIDE;
    while (path != OUTSIDE && below--)
        path = find_child(thread, tree, path, work->functions[below]);
    *cached = (struct cached_node){node, path};
    return path;
}

/* Before any search for a path. */
static void aim_at(const struct thread *thread, struct tree *tree, uint64_t goroutine)
{
    struct callee_work *work = thread->callee_work;
    memset(work->cache, 0, sizeof work->cache);
    work->goroutine = goroutine;
    work->chunks_left = CHUNKS_MAX;
    work->root_depth = list_callers(thread, tree->node);
    tree->paths[ROOT].function = work->functions[0];
    tree->lacks_calls |= !work->root_depth;
    work->root_depth = work->root_depth ?: UINT32_MAX;
}

/* ---- Records. Another process may have written anything over them. ---- */

struct cursor {
    const uint8_t *at, *end;
};

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size && cursor->at < cursor->end; i++)
        number |= (uint64_t)*cursor->at++ << 8 * i;
    return number;
}

static uint64_t take_leb128(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*cursor->at & 0x7f) << shift;
        if (!(*cursor->at++ & 0x80))
            break;
    }
    return number;
}

static struct cursor take_body(const struct thread *thread, struct cursor *records, unsigned kind)
{
    uint64_t size = kind == HWP_RECORD_ON_CPU || kind == HWP_RECORD_COUNTED
                        ? ring_on_cpu_size(&thread->ring) - sizeof(hwp_ref)
                    : kind == HWP_RECORD_CLOCK || kind == HWP_RECORD_GOROUTINE
                        ? sizeof(uint64_t)
                        : take_leb128(records);
    struct cursor body = {records->at,
                          records->at + MIN(size, (uint64_t)(records->end - records->at))};
    records->at = body.end;
    return body;
}

/* `body` begins after the time of the call's end. */
static void add_record(const struct event_set *events, struct path *path, unsigned kind,
                       struct cursor body)
{
    path->calls++;
    if (kind != HWP_RECORD_ON_CPU && kind != HWP_RECORD_COUNTED) {
        take_leb128(&body);
        for (unsigned e = 0; e < events->count; e++)
            path->value[e] += take_leb128(&body);
        path->missing |= kind == HWP_RECORD_MARKED ? (uint16_t)(take_leb128(&body) >> 1) : 0;
        return;
    }
    size_t size = kind == HWP_RECORD_ON_CPU ? 3 : 4;
    take_fixed(&body, size);
    uint64_t time = take_fixed(&body, size);
    FOR_EACH_BIT (e, events->available)
        path->value[e] += events->per_call >> e & 1                    ? take_fixed(&body, 4)
                          : events->of[e].on_cpu == HWP_ON_CPU_AS_TIME ? time
                                                                       : 0;
}

static void add_chunk(const struct thread *thread, struct tree *tree, const struct hwp_chunk *chunk)
{
    struct cursor records = {chunk->data,
                             chunk->data + MIN((uint16_t)chunk->fill, sizeof chunk->data)};
    uint64_t ticks = chunk->base_ticks, goroutine = 0, wanted = thread->callee_work->goroutine;
    while (records.at < records.end) {
        uint32_t head = (uint32_t)take_fixed(&records, sizeof head);
        unsigned kind = head & HWP_RECORD_KIND_MASK;
        struct cursor body = take_body(thread, &records, kind);
        if (kind == HWP_RECORD_CLOCK || kind == HWP_RECORD_GOROUTINE) {
            *(kind == HWP_RECORD_CLOCK ? &ticks : &goroutine) = take_fixed(&body, sizeof(uint64_t));
        } else if (kind != HWP_RECORD_POLL) {
            ticks += (uint64_t)(int32_t)(take_fixed(&body, sizeof(uint32_t)) - ticks);
            uint16_t path = ticks > tree->start_ticks && (!wanted || goroutine == wanted)
                                ? find_path(thread, tree, head - kind)
                                : OUTSIDE;
            if (path != OUTSIDE)
                add_record(thread->events, &tree->paths[path], kind, body);
        }
    }
}

/* Returns false if another thread has taken the chunk since `later_sequence` was given out. */
static bool copy_chunk(struct hwp_chunk *copy, const struct hwp_chunk *chunk,
                       uint64_t later_sequence)
{
    uint64_t sequence = __atomic_load_n(&chunk->sequence, __ATOMIC_ACQUIRE);
    uint32_t fill = __atomic_load_n(&chunk->fill, __ATOMIC_ACQUIRE);
    memcpy(copy, chunk, offsetof(struct hwp_chunk, data) + MIN((uint16_t)fill, sizeof chunk->data));
    copy->fill = fill;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return sequence && sequence < later_sequence &&
           sequence == __atomic_load_n(&chunk->sequence, __ATOMIC_RELAXED);
}

static const struct hwp_chunk *find_chunk(const struct thread *thread, hwp_ref ref)
{
    return ref % HWP_ALIGN ? NULL : recording_find(thread->recording, ref, HWP_CHUNK_BYTES);
}

/* From the chunk that `writer` is filling, back to the call's start. */
static void add_records_of(const struct thread *thread, struct tree *tree,
                           const struct thread *writer)
{
    struct callee_work *work = thread->callee_work;
    const struct hwp_chunk *chunk = __atomic_load_n(&writer->ring.chunk, __ATOMIC_ACQUIRE);
    uint64_t later_sequence = UINT64_MAX;
    if (chunk == writer->ring.spare && !chunk->sequence) { /* see ring_close */
        if (writer == thread || !chunk->previous)
            return;
        later_sequence = chunk->base_ticks + 1;
        chunk = find_chunk(thread, chunk->previous);
    }
    for (;; later_sequence = work->copy.sequence) {
        if (!chunk || !work->chunks_left || !copy_chunk(&work->copy, chunk, later_sequence)) {
            tree->lacks_calls = true;
            return;
        }
        work->chunks_left--;
        if (work->copy.generation != thread->ring.generation)
            return;
        add_chunk(thread, tree, &work->copy);
        hwp_ref previous = work->copy.previous;
        if (work->copy.base_ticks <= tree->start_ticks || !previous)
            return;
        chunk = find_chunk(thread, previous);
    }
}

static void start_from_records(struct thread *thread, struct tree *tree, hwp_ref node,
                               uint64_t start_ticks, uint64_t goroutine)
{
    tree->node = node;
    tree->generation = thread->ring.generation;
    tree->start_ticks = start_ticks;
    tree->count = 1;
    tree->lacks_calls = false;
    aim_at(thread, tree, goroutine);
    /* No path leads below a call that is too deep, and in a recursion each is the slowest yet. */
    if (tree->lacks_calls)
        return;
    add_records_of(thread, tree, thread);
    for (const struct thread *other = goroutine ? LIST_FIRST(&thread->probe->threads) : NULL; other;
         other = other->next)
        if (other != thread && other->meter.stored->raw[0] > start_ticks)
            add_records_of(thread, tree, other);
}

/* ---- Baselines ---- */

/* Adds `sign` times the ended calls of the nodes below the call. An event that any call of a
 * function has lacked since may be lacking in these. */
static void add_node_totals(const struct thread *thread, struct tree *tree, uint64_t sign)
{
    const struct event_set *events = thread->events;
    TABLE_FOR_EACH (entry, &thread->nodes) {
        const struct hwp_node *node = entry->value;
        uint64_t open =
            node->inner_open + (uint64_t)(node->start_time && node->start_time != HWP_START_PAUSED);
        bool is_plain = !(entry->node_flags & (HWP_NODE_FOLDED | HWP_NODE_GO));
        uint16_t index =
            is_plain && node->calls != open ? find_path(thread, tree, entry->node_ref) : OUTSIDE;
        tree->lacks_calls |= entry->node_flags & HWP_NODE_FOLDED;
        if (index == OUTSIDE)
            continue;
        struct path *path = &tree->paths[index];
        path->calls += sign * (node->calls - open);
        FOR_EACH_BIT (e, events->available) {
            bool is_as_time = events->of[e].on_cpu == HWP_ON_CPU_AS_TIME;
            path->value[e] +=
                sign * (node->by_event[e].total + (is_as_time ? node->on_cpu_time : 0));
            path->missing |=
                (uint16_t)((entry->function->stats.stored->by_event[e].partial != 0) << e);
        }
    }
}

static struct tree *find_baseline(const struct thread *thread, hwp_ref node, uint64_t start_ticks)
{
    struct tree *baselines = thread->callee_work->baselines;
    for (struct tree *tree = baselines; tree < baselines + thread->baseline_count; tree++)
        if (tree->count && tree->node == node && tree->start_ticks == start_ticks &&
            tree->generation == thread->ring.generation)
            return tree;
    return NULL;
}

static struct tree *find_free_baseline(struct thread *thread, const struct frame *last)
{
    struct tree *baselines = thread->callee_work->baselines;
    uint32_t in_use = 0;
    for (const struct frame *frame = thread->frames + 1; frame <= last; frame++) {
        const struct tree *tree = find_baseline(thread, frame->node_ref, frame->start_ticks);
        in_use |= tree ? 1U << (tree - baselines) : 0;
    }
    uint32_t index = (uint32_t)__builtin_ctz(~in_use);
    if (index == BASELINES)
        return NULL;
    thread->baseline_count = MAX(thread->baseline_count, index + 1);
    return &baselines[index];
}

/* With fibers, the records of other stacks lie between those of a call's callees. */
static bool can_work(struct thread *thread)
{
    if (!thread->callee_work && !thread->fibers.buckets)
        thread->callee_work = memory_map(sizeof *thread->callee_work);
    return thread->callee_work && !thread->fibers.buckets;
}

void callees_note_new_chunk(struct thread *thread)
{
    uint32_t chunks = MIN(thread->recording->ring.capacity / 4, BASELINE_CHUNKS);
    if (thread->top == thread->frames || !chunks || !can_work(thread) ||
        ++thread->callee_work->chunks < chunks)
        return;
    struct callee_work *work = thread->callee_work;
    const struct frame *last = MIN(thread->top, thread->frames + PATHS_DEPTH_MAX);
    for (const struct frame *frame = thread->frames + 1;
         frame <= last && frame->start_ticks < work->passed_ticks &&
         thread->nodes.count <= BASELINE_NODES_MAX;
         frame++) {
        if (frame->flags & FRAME_POLL || find_baseline(thread, frame->node_ref, frame->start_ticks))
            continue;
        struct tree *tree = find_free_baseline(thread, last);
        if (!tree)
            break;
        start_from_records(thread, tree, frame->node_ref, frame->start_ticks, 0);
        add_node_totals(thread, tree, UINT64_MAX);
    }
    work->chunks = 0;
    work->passed_ticks = thread->meter.stored->raw[0];
}

/* ---- Writing ---- */

/* Drops the paths that the call did not take, and then the leaves with the least time. A path that
 * stays gets a `number` of 1. Returns whether it has dropped any with calls. */
static bool prune(struct tree *tree)
{
    uint32_t count = 0;
    for (struct path *path = tree->paths + tree->count - 1; path > tree->paths; path--) {
        path->number = (int64_t)path->calls > 0 || path->children;
        tree->paths[path->parent].children += path->number;
        count += path->number;
    }
    for (uint32_t left = count; left > HWP_CALLEES; left--) {
        struct path *least = tree->paths + tree->count - 1;
        while (!least->number) /* the last one that stays is a leaf */
            least--;
        for (struct path *path = tree->paths + 1; path < tree->paths + tree->count; path++)
            if (path->number && !path->children && path->value[0] < least->value[0])
                least = path;
        least->number = 0;
        tree->paths[least->parent].children--;
    }
    return count > HWP_CALLEES;
}

char *callees_write(struct thread *thread, const struct call *call, uint64_t goroutine,
                    struct hwp_call_details *details)
{
    char *at = (char *)(details + 1);
    if (!can_work(thread)) {
        details->flags |= HWP_DETAILS_LACK_CALLS;
        return at;
    }
    uint64_t start_ticks = call->end_ticks - call->elapsed_ticks;
    struct tree *tree = goroutine ? NULL : find_baseline(thread, call->node_ref, start_ticks);
    if (tree) {
        aim_at(thread, tree, 0);
        add_node_totals(thread, tree, 1);
    } else {
        tree = &thread->callee_work->tree;
        start_from_records(thread, tree, call->node_ref, start_ticks, goroutine);
    }
    details->flags |= prune(tree) ? HWP_DETAILS_LACK_PATHS : 0;
    if (tree->lacks_calls || thread->recording->settings.budget_ppm)
        details->flags |= HWP_DETAILS_LACK_CALLS;
    tree->paths[ROOT].number = 0;
    for (struct path *path = tree->paths + 1; path < tree->paths + tree->count; path++) {
        if (!path->number)
            continue;
        path->number = (uint16_t)++details->callee_count;
        struct hwp_callee *callee = (struct hwp_callee *)at;
        *callee = (struct hwp_callee){path->function, tree->paths[path->parent].number,
                                      path->missing, path->calls};
        memcpy(callee->value, path->value, thread->events->count * sizeof *path->value);
        at += hwp_callee_bytes(thread->events->count);
    }
    tree->count = 0;
    return at;
}
