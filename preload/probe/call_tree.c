#include "preload/probe/call_tree.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/probe/value_rows.h"

#include <string.h>
#include <sys/param.h>

enum { CACHED_PATHS_MAX = 1 << 18 };

struct function_state *call_tree_function(struct thread *thread, struct site *site)
{
    site = site_counted_as(site);
    struct table_key key = {.first = site};
    struct function_state *function = table_find(&thread->functions, key)->value;
    if (function)
        return function;
    struct hwp_function *listed = site_function(thread->recording, site);
    if (listed && !thread->spare_function)
        thread->spare_function = memory_keep(
            round_up(offsetof(struct function_state, stats) + stats_size(thread->events), 64));
    function = thread->spare_function;
    if (!listed || !function ||
        !stats_open(&function->stats, thread->recording, thread->meter.stored,
                    recording_ref(thread->recording, listed)))
        return NULL;
    thread->spare_function = NULL;
    function->site = site;
    return table_add(&thread->functions, &(struct table_entry){key, .value = function}) ? function
                                                                                        : NULL;
}

static bool is_open(const struct thread *thread, const struct function_state *function)
{
    const struct frame *last = MIN(thread->top, thread->frames + PATHS_DEPTH_MAX);
    for (const struct frame *frame = thread->frames + 1; frame <= last; frame++)
        if (frame->function == function)
            return true;
    return function->folded_open;
}

static const struct table_entry *add_node(struct thread *thread, struct table_key key,
                                          struct function_state *function,
                                          const struct frame *caller, uint32_t flags)
{
    bool is_async = function->site->flags & HWP_FUNCTION_ASYNC;
    size_t async_size = sizeof(struct hwp_async_node) + thread->events->count * sizeof(uint64_t);
    struct hwp_node *node = recording_alloc_lines(
        thread->recording, call_tree_node_size(thread) + (is_async ? async_size : 0));
    if (!node)
        return NULL;
    if (is_async) {
        struct hwp_async_node *async = call_tree_async_node(thread, node);
        async->node = recording_ref(thread->recording, node);
        LIST_PUSH(&thread->recording->header->heads[HWP_SECTION_ASYNC_NODES], async,
                  recording_ref(thread->recording, async));
    }
    node->parent = flags & HWP_NODE_FOLDED ? 0 : caller->node_ref;
    node->function = function->stats.function;
    node->caller = caller->node ? caller->function->stats.function : 0;
    if (caller->node)
        __atomic_store_n(&caller->function->site->has_callees, true, __ATOMIC_RELAXED);
    node->stats = function->stats.ref;
    node->flags = flags;
    LIST_PUSH(&thread->meter.stored->nodes, node, recording_ref(thread->recording, node));
    return table_add(&thread->nodes,
                     &(struct table_entry){key, node, function,
                                           .node_ref = recording_ref(thread->recording, node),
                                           .node_flags = flags});
}

const struct table_entry *call_tree_find_under(struct thread *thread,
                                               struct function_state *function,
                                               const struct frame *caller, size_t depth,
                                               uint32_t flags)
{
    struct table_key key = {function, caller->node, 0};
    const struct table_entry *path = table_find(&thread->nodes, key);
    if (path->key.first)
        return path;
    bool has_room = depth < PATHS_DEPTH_MAX && thread->nodes.count < PATHS_PER_THREAD_MAX &&
                    recording_has_room_for_paths(thread->recording);
    if (!caller->node || (has_room && !(caller->flags & FRAME_FOLDED)))
        return add_node(thread, key, function, caller, flags);

    flags |= HWP_NODE_FOLDED;
    key = (struct table_key){function, caller->function, flags};
    path = table_find(&thread->nodes, key);
    return path->key.first ? path : add_node(thread, key, function, caller, flags);
}

const struct table_entry *call_tree_find(struct thread *thread, struct function_state *function)
{
    const struct table_entry *path =
        table_find(&thread->nodes, (struct table_key){function, thread->top->node, 0});
    return path->key.first
               ? path
               : call_tree_find_under(thread, function, thread->top,
                                      (size_t)(thread->top - thread->frames),
                                      is_open(thread, function) ? HWP_NODE_RECURSIVE : 0);
}

void call_tree_cache(struct table *cache, struct table_key key, const struct table_entry *path,
                     uintptr_t thunk, uintptr_t reach)
{
    struct table_entry *known = table_find(cache, key);
    if (known->key.first)
        known->reach = MAX(known->reach, reach);
    else if (cache->count < CACHED_PATHS_MAX)
        table_add(cache, &(struct table_entry){key, path->value, path->function, thunk, reach,
                                               path->node_ref, path->node_flags});
}

void call_tree_forget_cached(struct thread *thread)
{
    TABLE_FOR_EACH (path, &thread->paths)
        path->reach = 0;
    TABLE_FOR_EACH (path, &thread->paused_paths)
        path->reach = 0;
}

void call_tree_clear(struct thread *thread)
{
    TABLE_FOR_EACH (entry, &thread->functions) {
        stats_clear(&((struct function_state *)entry->value)->stats);
        value_rows_clear(entry->value);
    }
    TABLE_FOR_EACH (entry, &thread->nodes) {
        struct hwp_node *node = entry->value;
        stats_clear_node(node, thread->events);
        if (entry->node_flags & HWP_NODE_GO)
            node->start_time = thread->meter.stored->value[0];
    }
    TABLE_FOR_EACH (entry, &thread->stacks) {
        struct hwp_stack *stack = entry->value;
        stack->calls = 0;
        memset(stack->words, 0, thread->events->count * sizeof *stack->words);
    }
    if (thread->skip_counters)
        memset(thread->skip_counters, 0,
               thread->recording->skip_slots * sizeof *thread->skip_counters);
}
