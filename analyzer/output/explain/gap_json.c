#include "analyzer/output/explain/gap.h"
#include "analyzer/output/slow_calls.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/stats/explain/usual_wait.h"
#include "analyzer/util/json_values.h"
#include "common/util/util.h"

json_t *gap_path_json(const struct gap_node *node)
{
    json_t *path = json_array();
    for (; node; node = node->parent)
        json_array_insert_new(path, 0, json_string(node->function->name));
    return path;
}

json_t *gap_value_json(const struct slow_value *value)
{
    if (!value->argument)
        return NULL;
    return json_pack(
        "{s:o, s:o, s:I, s:I, s:o, s:o, s:s*}", "spec", json_bytes(value->argument->spec), "value",
        json_bytes(value->argument->value.text), "slow_calls", (json_int_t)value->calls,
        "known_calls", (json_int_t)value->known_calls, "mean_ns", json_finite(value->mean_ns),
        "share", json_finite(value->fraction), "bound", value->is_upper_bound ? "upper" : NULL);
}

json_t *gap_wait_json(const struct gap_leaf *leaf, struct symbolizer *symbolizer)
{
    const struct profile_wait *wait = usual_wait_find(leaf);
    return wait ? wait_json(symbolizer, wait) : NULL;
}

static json_t *own_causes_json(const struct gap_tree *tree, const struct gap_node *node,
                               struct symbolizer *symbolizer)
{
    json_t *causes = json_array();
    for (const struct gap_leaf *leaf = tree->leaves; leaf < END_OF(tree->leaves, tree->leaf_count);
         leaf++)
        if (leaf->node == node && (leaf->cause->kind != CAUSE_UNCOUNTED || node->own.cpu >= 0))
            json_array_append_new(causes, json_pack("{s:s, s:o, s:I, s:o*}", "cause",
                                                    cause_name(leaf->cause->kind), "ns",
                                                    json_finite(leaf->cause->ns), "calls",
                                                    (json_int_t)leaf->cause->calls, "wait",
                                                    gap_wait_json(leaf, symbolizer)));
    return causes;
}

json_t *gap_breakdown_json(const struct gap_tree *tree, struct symbolizer *symbolizer)
{
    json_t *nodes = json_array();
    for (size_t i = 0; i < tree->count; i++) {
        const struct gap_node *node = tree->nodes[i];
        json_array_append_new(
            nodes, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:o}", "path",
                             gap_path_json(node), "gap_ns", json_finite(node->gap_ns), "own_gap_ns",
                             json_finite(node->own_gap_ns), "typical_ns",
                             json_finite(node->typical_ns), "slow_ns", json_finite(node->slow_ns),
                             "typical_calls", json_finite(node->typical_calls), "slow_calls",
                             json_finite(node->slow_calls), "in_typical",
                             (json_int_t)node->typical_with, "in_slow", (json_int_t)node->slow_with,
                             "causes", own_causes_json(tree, node, symbolizer)));
    }
    return nodes;
}

json_t *gap_worst_json(const struct profile *profile, const struct tail *tail,
                       const struct gap_tree *tree, struct symbolizer *symbolizer)
{
    const struct tail_call *worst = tail->slow.calls[0];
    const struct profile_call *kept = tail_find_kept(tail, worst);
    const struct cause *cause = tree->worst.cause;
    uint64_t start_unix_ns = profile->start_unix_ns + worst->start_ns;
    bool is_known = cause && (cause->kind != CAUSE_UNCOUNTED || tree->worst.node->own.cpu >= 0);
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:o*, s:o, s:b, s:o, s:s*, s:o, s:o}", "ns",
        (json_int_t)worst->values[PROFILE_TIME], "start_unix_ns", (json_int_t)start_unix_ns, "pid",
        (json_int_t)worst->thread->process->pid, "tid", (json_int_t)worst->thread->tid, "goroutine",
        worst->goroutine ? json_integer((json_int_t)worst->goroutine) : NULL, "share",
        json_finite(tree->worst_share), "is_outlier", gap_tree_has_outlier(tree), "path",
        gap_path_json(tree->worst.node), "cause", is_known ? cause_name(cause->kind) : NULL, "args",
        kept && kept->details ? slow_calls_arguments_json(kept) : json_object(), "waits",
        kept ? waits_json(symbolizer, kept) : json_array());
}
