/* single_calls: merges a thread's native stacks, slowest calls and open calls. */
#include "analyzer/profile/call_details.h"
#include "common/util/util.h"

#include <sys/param.h>

/* A candidate for a function's slowest calls. Most are dropped, so it is kept small. */
struct slow_part {
    uint64_t ns;
    const struct input *input;
    const struct snapshot_call *call;
    const struct profile_thread *thread;
    const struct profile_node *node;
    const struct profile_stack *stack;
    const struct profile_node **wait_nodes; /* by wait */
};

static struct profile_frame locate(const struct input *input, uint64_t address, uint64_t ticks)
{
    const struct snapshot_module *best = snapshot_module_at(input->snapshot, address, ticks);
    if (!best)
        return (struct profile_frame){NULL, address};
    return (struct profile_frame){input->modules[best->index], address - best->load_bias};
}

static struct profile_stack *add_stack(const struct thread_merge *merge,
                                       const struct snapshot_stack *from)
{
    struct profile *profile = merge->profile;
    struct arena *arena = &profile->store->arena;
    if (!from->calls || !merge->nodes[from->node])
        return NULL;
    struct profile_stack *stack = arena_alloc(arena, 1, sizeof *stack);
    *stack = (struct profile_stack){
        .node = merge->nodes[from->node],
        .thread = merge->thread,
        .calls = from->calls,
        .weight = from->weight,
        .totals = arena_alloc(arena, profile->event_count, sizeof *stack->totals),
        .frames = arena_alloc(arena, from->depth + 1, sizeof *stack->frames),
        .depth = from->depth,
    };
    input_values(merge->input, from->totals, 0, stack->totals);
    for (size_t i = 0; i < from->depth; i++)
        stack->frames[i] = locate(merge->input, from->addresses[i], from->first_ticks);
    if (from->flags & HWP_STACK_CUT_SHORT) /* as a return address, which follows its call */
        stack->frames[stack->depth++] = (struct profile_frame){NULL, SNAPSHOT_UNKNOWN_CALLERS + 1};
    ARRAY_PUSH(profile->stacks, profile->stack_count, stack);
    return stack;
}

/* An open call's time excludes the probe's overhead in its callees, so its start must be moved back
 * by that overhead. The amount is known only when this call is the node's only one. */
static void add_open_calls(const struct thread_merge *merge)
{
    const struct snapshot_thread *from = merge->from;
    const struct input *input = merge->input;
    const struct hwp_event *time = &input->snapshot->header.events[0];
    AUTO_FREE uint64_t *calls_below = memory_calloc(from->node_count, sizeof *calls_below);
    AUTO_FREE uint64_t *starts = memory_calloc(from->node_count, sizeof *starts);
    for (size_t i = from->node_count; i--;)
        if (from->nodes[i].parent != SNAPSHOT_NONE)
            amount_add(&calls_below[from->nodes[i].parent],
                       calls_below[i] + MAX(from->nodes[i].calls, from->nodes[i].polls));
    for (size_t i = 0; i < from->node_count; i++) {
        const struct snapshot_node *node = &from->nodes[i];
        starts[i] = node->parent != SNAPSHOT_NONE
                        ? starts[node->parent]
                        : MAX(from->first_ticks, input->snapshot->from_ticks);
        if (!node->open || !merge->nodes[i] || node->flags & (SNAPSHOT_NODE_ASYNC | HWP_NODE_GO))
            continue;
        uint64_t values[HWP_MAX_EVENTS] = {0};
        for (size_t e = 0; e < input->snapshot->header.event_count; e++)
            values[e] = amount_less(node->total[e], node->ended_total[e]);
        uint64_t overhead =
            node->ended ? 0 : calls_below[i] * (time->probe_inner + time->probe_outer);
        if (!input->snapshot->is_window || node->calls)
            starts[i] =
                MAX(starts[i], amount_less(from->last_ticks, amount_sum(values[0], overhead)));
        struct profile_call call = {
            .thread = merge->thread,
            .node = merge->nodes[i],
            .start_ns = input_instant(input, starts[i]),
            .end_ns = input_instant(input, MAX(starts[i], from->last_ticks)),
        };
        call.counted = input_values(input, values, node->open_missing, call.values);
        ARRAY_PUSH(merge->profile->open_calls, merge->profile->open_call_count, call);
    }
}

static const struct profile_node **nodes_of_waits(const struct thread_merge *merge,
                                                  const struct snapshot_call *call)
{
    const struct profile_node **nodes =
        call->wait_count
            ? arena_alloc(&merge->profile->store->arena, call->wait_count, sizeof(void *))
            : NULL;
    for (size_t i = 0; i < call->wait_count; i++)
        nodes[i] = call->waits[i].node == SNAPSHOT_NONE ? NULL : merge->nodes[call->waits[i].node];
    return nodes;
}

void single_calls_merge(const struct thread_merge *merge)
{
    const struct snapshot_thread *from = merge->from;
    struct profile_store *store = merge->profile->store;
    AUTO_FREE struct profile_stack **stacks = memory_calloc(from->stack_count, sizeof(void *));
    for (size_t i = 0; i < from->stack_count; i++)
        stacks[i] = add_stack(merge, &from->stacks[i]);
    for (size_t i = 0; i < from->slowest_count; i++) {
        const struct snapshot_call *call = &from->slowest[i];
        if (merge->nodes[call->node])
            ARRAY_PUSH(store->slow_parts, store->slow_part_count,
                       (struct slow_part){input_ns(merge->input, call->values[0]), merge->input,
                                          call, merge->thread, merge->nodes[call->node],
                                          call->stack == SNAPSHOT_NONE ? NULL : stacks[call->stack],
                                          nodes_of_waits(merge, call)});
    }
    if (!merge->input->snapshot->sum.processes) /* a sum has only their totals */
        add_open_calls(merge);
}

static int by_function_then_slowest(const void *left, const void *right)
{
    const struct slow_part *a = left, *b = right;
    if (a->node->function != b->node->function)
        return ORDER(a->node->function->index, b->node->function->index);
    return a->ns != b->ns ? ORDER(b->ns, a->ns) : ORDER(a->call->end_ticks, b->call->end_ticks);
}

static void fill_waits(struct arena *arena, struct profile_call *call, const struct slow_part *part)
{
    const struct snapshot_call *from = part->call;
    struct profile_wait *waits = arena_alloc(arena, from->wait_count, sizeof *waits);
    for (size_t i = 0; i < from->wait_count; i++) {
        const struct snapshot_wait *wait = &from->waits[i];
        AUTO_FREE char *file =
            memory_asprintf("%s%s", wait->flags & HWP_WAIT_FILE_CUT ? "..." : "", wait->file);
        waits[i] = (struct profile_wait){
            .kind = (enum hwp_wait_kind)wait->kind,
            .flags = wait->flags,
            .system_call = wait->system_call,
            .ns = input_ns(part->input, wait->ticks),
            .count = wait->count,
            .node = part->wait_nodes[i],
            .lock_address = wait->lock,
            .lock = locate(part->input, wait->lock, from->end_ticks),
            .file = arena_strdup(arena, file),
            .frames = arena_alloc(arena, wait->depth, sizeof *waits->frames),
            .depth = wait->depth,
        };
        for (size_t f = 0; f < wait->depth; f++)
            waits[i].frames[f] = locate(part->input, wait->stack[f], from->end_ticks);
    }
    call->waits = waits;
    call->wait_count = from->wait_count;
}

static void fill_call(struct profile_call *call, const struct slow_part *part)
{
    const struct snapshot_call *from = part->call;
    call->thread = part->thread;
    call->node = part->node;
    call->stack = part->stack;
    call->goroutine = from->goroutine;
    call->start_ns = input_instant(part->input, amount_less(from->end_ticks, from->elapsed_ticks));
    call->end_ns = input_instant(part->input, from->end_ticks);
    call->unwound = from->flags & HWP_CALL_UNWOUND;
    call->preempted = from->flags & HWP_CALL_PREEMPTED;
    call->counted = input_values(part->input, from->values, from->missing, call->values);
}

void single_calls_finish(struct profile *profile)
{
    struct profile_store *store = profile->store;
    AUTO_FREE struct slow_part *parts = store->slow_parts;
    size_t count = store->slow_part_count;
    ARRAY_SORT(parts, count, by_function_then_slowest);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct profile_function *function = profile->functions[parts[first].node->function->index];
        while (end < count && parts[end].node->function == function)
            end++;
        function->slowest_count = MIN(end - first, PROFILE_SLOWEST);
        function->kept_count = MIN(end - first, HWP_KEPT_CALLS);
        function->slowest =
            arena_alloc(&store->arena, function->kept_count, sizeof *function->slowest);
        for (size_t i = 0; i < function->kept_count; i++) {
            const struct slow_part *part = &parts[first + i];
            fill_call(&function->slowest[i], part);
            fill_waits(&store->arena, &function->slowest[i], part);
            function->slowest[i].details = call_details_of(profile, part->input, part->call);
        }
    }
}
