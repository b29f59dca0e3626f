#include "preload/go/nodes.h"

#include "common/control/window.h"
#include "preload/go/figures.h"

#include <string.h>
#include <sys/param.h>

enum { BANK_TICKS = 1 << 24 }; /* some milliseconds */

static bool is_open_from(const struct goroutine *goroutine, const struct go_call *top,
                         const struct site *site)
{
    for (uint32_t offset = top->outermost; offset;) {
        const struct go_call *call = goroutine_call_at(goroutine, offset);
        if (call->function->site == site)
            return true;
        offset = go_call_below(call)->outermost;
    }
    return false;
}

bool nodes_is_open(const struct goroutine *goroutine, const struct site *site)
{
    return is_open_from(goroutine, goroutine->top, site);
}

static size_t index_of(const struct goroutine *goroutine, const struct go_call *call)
{
    return goroutine_offset_of(goroutine, call) / go_state.call_bytes;
}

/* The caller is in the thread's own node, unless it lies so deep that its callees are folded, or
 * found no room. Its callees are then folded too, and need only its function. */
static const struct table_entry *find_under(struct worker *worker, const struct go_call *caller,
                                            struct function_state *function)
{
    struct thread *thread = worker->thread;
    bool is_foreign = caller->node && caller->thread != thread;
    struct frame frame; /* only what call_tree_find_under reads */
    frame.node = caller->node;
    frame.function =
        is_foreign ? call_tree_function(thread, caller->function->site) : caller->function;
    frame.node_ref = caller->node_ref;
    frame.flags = is_foreign || caller->flags & GO_CALL_FOLDED ? FRAME_FOLDED : 0;
    if (caller->node && !frame.function)
        return NULL;
    bool is_recursive = is_open_from(worker->goroutine, caller, function->site);
    return call_tree_find_under(thread, function, &frame, index_of(worker->goroutine, caller),
                                HWP_NODE_GO | (is_recursive ? HWP_NODE_RECURSIVE : 0));
}

/* The bottom call's `start` holds the goroutine's values as of its last banking. */
static void change_bank(const struct worker *worker, const struct go_call *call, int64_t sign)
{
    uint64_t cost[HWP_MAX_EVENTS];
    figures_of_call(worker->thread, call, worker->goroutine->calls->start, cost);
    FOR_EACH_BIT (e, worker->thread->events->available)
        __atomic_fetch_add(&call->node->by_event[e].start, (uint64_t)sign * cost[e],
                           __ATOMIC_RELAXED);
}

static void unbank(const struct worker *worker, struct go_call *call)
{
    if (call->flags & GO_CALL_BANKED)
        change_bank(worker, call, -1);
    call->flags &= (uint16_t)~GO_CALL_BANKED;
}

/* Counts a call that began earlier in its node, which is the thread's own. */
static void count_late(const struct worker *worker, const struct go_call *call)
{
    struct hwp_node *node = call->node;
    uint64_t start_time = worker->thread->meter.stored->value[0] -
                          distance(call->start[0], worker->goroutine->value[0]);
    bool has_others = node->inner_open != (uint32_t)__atomic_load_n(&node->moved, __ATOMIC_RELAXED);
    bool is_latest = !has_others || (int64_t)(start_time - node->start_time) > 0;
    nodes_count(node, is_latest ? start_time : node->start_time);
}

/* The call stays where it is if the thread has no room for it. */
static void move(struct worker *worker, struct go_call *call)
{
    struct thread *thread = worker->thread;
    struct function_state *function = call_tree_function(thread, call->function->site);
    const struct table_entry *path =
        function ? find_under(worker, go_call_below(call), function) : NULL;
    if (!path)
        return;
    bool was_banked = call->flags & GO_CALL_BANKED, is_dormant = call->flags & GO_CALL_DORMANT;
    unbank(worker, call);
    __atomic_fetch_add(is_dormant ? &call->node->dormant : &call->node->moved,
                       is_dormant ? UINT64_MAX : 1, __ATOMIC_RELAXED);
    call->node = path->value;
    call->function = function;
    call->thread = thread;
    call->node_ref = path->node_ref;
    call->flags &= (uint16_t)~GO_CALL_FOLDED;
    call->flags |= (path->node_flags & HWP_NODE_FOLDED ? GO_CALL_FOLDED : 0) |
                   (was_banked ? GO_CALL_BANKED : 0);
    if (is_dormant)
        nodes_count_dormant(thread, call);
    else
        count_late(worker, call);
    if (was_banked)
        change_bank(worker, call, 1);
}

/* The calls that may have a whole path: those above them are folded. */
static struct go_call *last_with_path(const struct goroutine *goroutine)
{
    return MIN(goroutine->top, goroutine_call_at(goroutine, PATHS_DEPTH_MAX * go_state.call_bytes));
}

/* Moves the call, and the callers that its path needs. Returns whether it is the thread's own. */
static bool claim(struct worker *worker, struct go_call *call)
{
    const struct goroutine *goroutine = worker->goroutine;
    if (call == goroutine->calls || call->thread == worker->thread)
        return true;
    const struct go_call *last = last_with_path(goroutine);
    for (struct go_call *caller = go_call_above(goroutine->calls); call <= last && caller < call;
         caller = go_call_above(caller))
        if (caller->thread != worker->thread)
            move(worker, caller);
    move(worker, call);
    return call->thread == worker->thread;
}

const struct table_entry *nodes_find(struct worker *worker, struct function_state *function)
{
    claim(worker, worker->goroutine->top);
    return find_under(worker, worker->goroutine->top, function);
}

void nodes_count_dormant(const struct thread *thread, struct go_call *call)
{
    call->flags |= GO_CALL_DORMANT;
    call->node->dormant_control = (uint32_t)thread->meter.stored->control;
    __atomic_fetch_add(&call->node->dormant, 1, __ATOMIC_RELAXED);
}

void nodes_wake(struct worker *worker)
{
    const struct goroutine *goroutine = worker->goroutine;
    struct go_call *first = goroutine->top;
    while (go_call_below(first)->flags & GO_CALL_DORMANT)
        first = go_call_below(first);
    for (struct go_call *call = first; call <= goroutine->top && claim(worker, call);
         call = go_call_above(call)) {
        call->flags &= (uint16_t)~GO_CALL_DORMANT;
        call->start_ticks =
            worker->thread->meter.stored->raw[0] - distance(call->start[0], goroutine->value[0]);
        __atomic_fetch_sub(&call->node->dormant, 1, __ATOMIC_RELAXED);
        count_late(worker, call);
    }
}

bool nodes_withdraw(struct worker *worker)
{
    struct go_call *call = worker->goroutine->top;
    if (call->flags & GO_CALL_DORMANT) {
        __atomic_fetch_sub(&call->node->dormant, 1, __ATOMIC_RELAXED);
        return false;
    }
    unbank(worker, call);
    if (claim(worker, call)) {
        call->node->inner_open--;
        return true;
    }
    __atomic_fetch_add(&call->node->moved, 1, __ATOMIC_RELAXED);
    site_count_unattributed(worker->thread->recording, call->function->site);
    return false;
}

void nodes_bank(struct worker *worker)
{
    struct goroutine *goroutine = worker->goroutine;
    struct go_call *first = go_call_above(goroutine->calls), *last = last_with_path(goroutine);
    if (!goroutine_has_calls(goroutine) ||
        goroutine->value[0] - (first->flags & GO_CALL_BANKED ? goroutine->calls : first)->start[0] <
            BANK_TICKS)
        return;
    claim(worker, last);
    figures_fill(goroutine, 0);
    for (struct go_call *call = first; call <= last; call = go_call_above(call))
        unbank(worker, call);
    memcpy(goroutine->calls->start, goroutine->value,
           go_state.event_count * sizeof *goroutine->value);
    for (struct go_call *call = first; call <= last; call = go_call_above(call))
        if (call->thread == worker->thread && !(call->flags & GO_CALL_DORMANT) && !call->missing) {
            call->flags |= GO_CALL_BANKED;
            change_bank(worker, call, 1);
        }
}
