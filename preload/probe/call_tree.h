/* call_tree: a thread's call tree, and the path cache in which the fast path finds its nodes.
 *
 * A node is created by the first call that needs it. The caller has claimed the thread. Functions
 * that return a pointer return NULL when memory or the recording is full. */
#pragma once
#include "preload/code/site.h"
#include "preload/probe/thread.h"
#include "preload/recording/stats.h"

/* Past either limit, calls go to folded nodes, which record the caller but not the whole path. */
enum { PATHS_DEPTH_MAX = 128, PATHS_PER_THREAD_MAX = 1 << 15 };

/* What a thread keeps about one function. */
struct function_state {
    struct site *site;
    uint32_t folded_open;        /* how many of its open calls are in folded nodes */
    uint32_t typical_ticks : 31; /* under a budget: near the median of its latest measured calls */
    uint32_t is_given_up : 1;    /* see budget_excess.h */
    struct sampling {            /* see budget.h */
        uint32_t epoch, recursive_until;
        uint32_t weight, drawn_weight; /* for the next countdown, and the current one */
        uint32_t measured, open;
        uint32_t calls, since_step; /* all that it has had since then */
        uint64_t skipped_before;    /* the skip counter's `calls` when the open call began */
    } sampling;
    struct value_table *values; /* see value_rows.h */
    struct function_stats stats __attribute__((aligned(64)));
};

/* Finds or creates the state of a site's function. A part that the compiler split off shares the
 * state of its function, so that recursion through the part is detected. */
struct function_state *call_tree_function(struct thread *thread, struct site *site);

/* Finds or creates the node for a call from the top frame. The result is valid until the next call
 * into this module. */
const struct table_entry *call_tree_find(struct thread *thread, struct function_state *function);

/* Likewise for a caller that has `depth` open calls, and need not be on the thread's shadow stack.
 * A new node gets `flags`. */
const struct table_entry *call_tree_find_under(struct thread *thread,
                                               struct function_state *function,
                                               const struct frame *caller, size_t depth,
                                               uint32_t flags);

/* Lets later calls with the same site, caller's node and return address take the fast path, if they
 * lie less than `reach` bytes below their caller on the stack. */
void call_tree_cache(struct table *cache, struct table_key key, const struct table_entry *path,
                     uintptr_t thunk, uintptr_t reach);

/* Invalidates the path caches, so that the next call on each path takes the slow path. */
void call_tree_forget_cached(struct thread *thread);

/* Zeroes all of a thread's statistics, for the reset command. */
void call_tree_clear(struct thread *thread);

static inline size_t call_tree_node_size(const struct thread *thread)
{
    size_t size = sizeof(struct hwp_node) + thread->events->count * sizeof(struct hwp_node_event);
    return (size + HWP_ALIGN - 1) / HWP_ALIGN * HWP_ALIGN;
}

/* Only for a node of a HWP_FUNCTION_ASYNC. */
static inline struct hwp_async_node *call_tree_async_node(const struct thread *thread,
                                                          struct hwp_node *node)
{
    return (struct hwp_async_node *)((char *)node + call_tree_node_size(thread));
}

static inline struct table_key call_tree_key(const struct thread *thread, const struct site *site,
                                             uintptr_t return_address)
{
    return (struct table_key){site, thread->top->node, return_address};
}

/* The cached path of a call, or NULL when the call needs the slow path. */
static inline const struct table_entry *call_tree_find_cached(const struct thread *thread,
                                                              const struct table *cache,
                                                              const struct site *site,
                                                              const struct registers *registers)
{
    const struct table_entry *path =
        table_find(cache, call_tree_key(thread, site, registers->return_address));
    bool is_within_reach = thread->top->sp - arch_call_sp(registers) - 1 < path->reach;
    return is_within_reach && thread->top + 1 != thread->frames_end ? path : NULL;
}
