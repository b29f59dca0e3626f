/* nodes: the nodes in which a goroutine's open calls are counted. docs/format.md has the rules.
 *
 * A node belongs to one thread. When a goroutine has changed threads, its open calls *move* to the
 * new thread's nodes for the same paths, once it needs them. Only that takes an atomic operation.
 *
 * A reader cannot work out what a goroutine's open call has cost, as it does for a thread's. So
 * calls that stay open for long *bank* their cost so far in their nodes, as a lower bound.
 *
 * The caller has claimed the thread, and the goroutine is on the worker. */
#pragma once
#include "preload/go/worker.h"
#include "preload/probe/call_tree.h"

/* Whether the goroutine has an open call of this function. */
bool nodes_is_open(const struct goroutine *goroutine, const struct site *site);

/* The node for a call from the top one, as call_tree_find gives it. NULL when there is no room. */
const struct table_entry *nodes_find(struct worker *worker, struct function_state *function);

/* Fills in the call above the top one, for a goroutine whose values are up to date. */
static inline struct go_call *nodes_prepare(const struct goroutine *goroutine,
                                            struct thread *thread, const struct table_entry *path)
{
    struct go_call *call = go_call_above(goroutine->top);
    call->node = path->value;
    call->function = path->function;
    call->thread = thread;
    call->node_ref = path->node_ref;
    call->outermost = path->node_flags & HWP_NODE_RECURSIVE ? goroutine->top->outermost
                                                            : goroutine_offset_of(goroutine, call);
    call->flags = 0;
    return call;
}

/* Counts an open call that began when its node's thread had the time `start_time`. */
static inline void nodes_count(struct hwp_node *node, uint64_t start_time)
{
    node->start_time = start_time;
    node->calls++;
    __atomic_store_n(&node->inner_open, node->inner_open + 1, __ATOMIC_RELEASE);
}

/* Notes a call that begins in a pause. */
void nodes_count_dormant(const struct thread *thread, struct go_call *call);

/* Counts the calls that began in a pause which has ended since. */
void nodes_wake(struct worker *worker);

/* Takes the top call off its node's open ones. Returns whether it is now to be recorded in its
 * node, which is then the thread's own. */
bool nodes_withdraw(struct worker *worker);

/* Banks the cost of the open calls, unless that was done a short time ago. */
void nodes_bank(struct worker *worker);
