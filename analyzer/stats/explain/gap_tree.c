#include "analyzer/stats/explain/gap_tree.h"

#include "common/util/util.h"

#include <math.h>

/* A node, with its figures in the call at hand. */
struct work {
    struct gap_node node;
    const struct tail_call *call; /* that the rest is of */
    uint64_t calls;
    double total_ns;
    uint32_t counted;
    double own[PROFILE_MAX_EVENTS];
};

struct builder {
    const struct profile *profile;
    struct gap_tree *tree;
    const struct split *split;
    uint64_t from_ns;
    struct work *root;
    struct work **touched; /* by the call at hand */
    size_t touched_count;
};

static struct work *work_of(struct gap_node *node)
{
    return (struct work *)node;
}

static struct work *add_node(struct builder *builder, struct gap_node *parent,
                             const struct profile_function *function)
{
    struct work *work = arena_alloc(&builder->tree->arena, 1, sizeof *work);
    work->node = (struct gap_node){function, parent, .depth = parent ? parent->depth + 1 : 0,
                                   builder->from_ns};
    work->node.own = causes_split_for_part(builder->split);
    if (parent) {
        work->node.next_sibling = parent->first_child;
        parent->first_child = &work->node;
    }
    ARRAY_PUSH(builder->tree->nodes, builder->tree->count, &work->node);
    return work;
}

/* The outermost call of `node`'s function on the path from `top`, which is above it. */
static const struct profile_node *outermost(const struct profile_node *node,
                                            const struct profile_node *top)
{
    const struct profile_node *found = node;
    for (const struct profile_node *at = node; at != top->parent; at = at->parent)
        if (at->function == node->function)
            found = at;
    return found;
}

bool gap_node_covers(const struct gap_node *node, const struct profile_node *call)
{
    const struct gap_node *root = node;
    while (root->parent)
        root = root->parent;
    const struct profile_node *top = NULL;
    for (const struct profile_node *at = call; at; at = at->parent)
        if (at->function == root->function)
            top = at;
    for (; top && call->function == node->function; node = node->parent) {
        if (!node->parent)
            return true;
        call = outermost(call, top)->parent;
    }
    return false;
}

static struct work *work_at(struct builder *builder, const struct tail_call *call,
                            const struct profile_node *node)
{
    node = outermost(node, call->node);
    if (node == call->node)
        return builder->root;
    struct gap_node *parent = &work_at(builder, call, node->parent)->node;
    for (struct gap_node *child = parent->first_child; child; child = child->next_sibling)
        if (child->function == node->function)
            return work_of(child);
    return add_node(builder, parent, node->function);
}

static void add_values(struct builder *builder, struct work *work, const struct tail_call *call,
                       const uint64_t *values, uint32_t counted, double sign)
{
    if (work->call != call) {
        work->call = call;
        work->calls = 0;
        work->total_ns = 0;
        work->counted = UINT32_MAX;
        memset(work->own, 0, sizeof work->own);
        ARRAY_PUSH(builder->touched, builder->touched_count, work);
    }
    work->counted &= counted;
    for (size_t e = 0; e < builder->profile->event_count; e++)
        work->own[e] += sign * (double)values[e];
}

/* Works out the figures of each node that `call` ran, and lists those nodes in `touched`. */
static void enter_call(struct builder *builder, const struct tail_call *call)
{
    for (size_t i = 0; i < builder->touched_count; i++)
        builder->touched[i]->call = NULL;
    builder->touched_count = 0;
    add_values(builder, builder->root, call, call->values, call->counted, 1);
    builder->root->calls = 1;
    for (const struct tail_part *part = call->parts; part; part = part->next) {
        struct work *work = work_at(builder, call, part->node);
        add_values(builder, work, call, part->values, part->counted, 1);
        add_values(builder, work_at(builder, call, part->node->parent), call, part->values,
                   part->counted, -1);
        work->calls += part->calls;
    }
    for (size_t i = 0; i < builder->touched_count; i++)
        for (struct gap_node *node = &builder->touched[i]->node; node; node = node->parent)
            work_of(node)->total_ns += builder->touched[i]->own[PROFILE_TIME];
}

/* `own` holds the call's figures outside the callees of a node. */
static void divide_own_gap(struct builder *builder, struct work *work, struct tail_call *own,
                           size_t slow_calls)
{
    const struct tail_call *call = work->call;
    *own = (struct tail_call){.counted = work->counted,
                              .preempted = call->preempted,
                              .wait_ns = work->node.parent ? 0 : call->wait_ns};
    for (size_t e = 0; e < builder->profile->event_count; e++)
        own->values[e] = (uint64_t)fmax(work->own[e], 0);
    causes_add_call(builder->profile, &work->node.own, own, slow_calls);
}

static void add_group(struct builder *builder, const struct group *group, bool is_slow)
{
    size_t events = builder->profile->event_count;
    AUTO_FREE struct tail_call *own = memory_calloc(1, sizeof *own + events * sizeof *own->values);
    double weight = 1 / (double)group->count;
    for (size_t i = 0; i < group->count; i++) {
        enter_call(builder, group->calls[i]);
        for (size_t t = 0; t < builder->touched_count; t++) {
            struct work *work = builder->touched[t];
            struct gap_node *node = &work->node;
            *(is_slow ? &node->slow_ns : &node->typical_ns) += weight * fmax(work->total_ns, 0);
            *(is_slow ? &node->slow_calls : &node->typical_calls) += weight * (double)work->calls;
            *(is_slow ? &node->slow_with : &node->typical_with) += work->calls > 0;
            double *means = is_slow ? node->own.slow : node->own.typical;
            for (size_t e = 0; e < events; e++)
                means[e] += work->counted >> e & 1 ? weight * fmax(work->own[e], 0) : 0;
            /* A callee with time alone, as below an async function, leaves no count to go by. */
            if (is_slow && work->counted != 1 << PROFILE_TIME)
                divide_own_gap(builder, work, own, group->count);
        }
    }
}

static void find_worst(struct builder *builder, const struct tail *tail)
{
    struct gap_tree *tree = builder->tree;
    enter_call(builder, tail->slow.calls[0]);
    struct work *worst = builder->root;
    for (size_t t = 0; t < builder->touched_count; t++) {
        struct work *work = builder->touched[t];
        work->node.worst_ns = fmax(work->total_ns, 0);
        if (work->own[PROFILE_TIME] - work->node.own.typical[PROFILE_TIME] >
            worst->own[PROFILE_TIME] - worst->node.own.typical[PROFILE_TIME])
            worst = work;
    }
    struct work *alone = arena_alloc(&tree->arena, 1, sizeof *alone);
    *alone = *worst;
    for (int kind = 0; kind < CAUSE_KINDS; kind++)
        alone->node.own.causes[kind] =
            (struct cause){kind, .event = builder->split->causes[kind].event};
    AUTO_FREE struct tail_call *own =
        memory_calloc(1, sizeof *own + builder->profile->event_count * sizeof *own->values);
    if (alone->counted != 1 << PROFILE_TIME)
        divide_own_gap(builder, alone, own, 1);
    tree->worst.node = &worst->node;
    for (const struct cause *cause = alone->node.own.causes;
         cause < alone->node.own.causes + CAUSE_KINDS; cause++)
        if (cause->calls && (!tree->worst.cause || cause->ns > tree->worst.cause->ns))
            tree->worst.cause = cause;
    double extra_ns = builder->root->total_ns - builder->split->typical[PROFILE_TIME];
    double all_ns = builder->split->gap_ns * (double)tail->slow.count;
    tree->worst_share = all_ns > 0 ? fmin(fmax(extra_ns / all_ns, 0), 1) : 0;
}

static int by_falling_gap(const void *left, const void *right)
{
    const struct gap_node *a = *(struct gap_node *const *)left,
                          *b = *(struct gap_node *const *)right;
    return ORDER(b->gap_ns, a->gap_ns) ?: ORDER(a->function->index, b->function->index);
}

static int by_falling_part(const void *left, const void *right)
{
    const struct gap_leaf *a = left, *b = right;
    return ORDER(b->cause->ns, a->cause->ns)
               ?: ORDER(a->node->function->index, b->node->function->index)
                  ?: ORDER(a->cause->kind, b->cause->kind);
}

/* Sorts the children of each node, and then lists the nodes depth first. */
static void put_in_order(struct gap_tree *tree, struct gap_node *root)
{
    ARRAY_SORT(tree->nodes, tree->count, by_falling_gap);
    for (size_t i = 0; i < tree->count; i++)
        tree->nodes[i]->first_child = NULL;
    for (size_t i = tree->count; i--;) {
        struct gap_node *node = tree->nodes[i];
        if (node->parent) {
            node->next_sibling = node->parent->first_child;
            node->parent->first_child = node;
        }
    }
    size_t count = 0;
    for (struct gap_node *node = root; node;) {
        tree->nodes[count++] = node;
        if (node->first_child) {
            node = node->first_child;
            continue;
        }
        while (node && !node->next_sibling)
            node = node->parent;
        node = node ? node->next_sibling : NULL;
    }
}

void gap_tree_build(struct gap_tree *tree, const struct profile *profile, const struct tail *tail,
                    const struct split *split)
{
    *tree = (struct gap_tree){0};
    struct builder builder = {profile, tree, .split = split, tail->from_ns};
    builder.root = add_node(&builder, NULL, tail->function);
    builder.root->node.own.typical_wait_ns = split->typical_wait_ns;
    add_group(&builder, &tail->typical, false);
    add_group(&builder, &tail->slow, true);
    for (size_t i = 0; i < tree->count; i++) {
        struct gap_node *node = tree->nodes[i];
        node->gap_ns = node->slow_ns - node->typical_ns;
        node->own_gap_ns = node->own.slow[PROFILE_TIME] - node->own.typical[PROFILE_TIME];
        for (const struct cause *cause = node->own.causes; cause < node->own.causes + CAUSE_KINDS;
             cause++)
            if (cause->calls)
                ARRAY_PUSH(tree->leaves, tree->leaf_count, (struct gap_leaf){node, cause});
    }
    find_worst(&builder, tail);
    put_in_order(tree, &builder.root->node);
    ARRAY_SORT(tree->leaves, tree->leaf_count, by_falling_part);
    free(builder.touched);
}

void gap_tree_free(struct gap_tree *tree)
{
    free(tree->nodes);
    free(tree->leaves);
    arena_free(&tree->arena);
}

const struct gap_node **gap_node_path(const struct gap_node *node)
{
    const struct gap_node **path = memory_calloc(node->depth + 1, sizeof(void *));
    for (; node; node = node->parent)
        path[node->depth] = node;
    return path;
}
