#include "analyzer/output/explain/gap.h"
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

static json_t *own_causes_json(const struct gap_tree *tree, const struct gap_node *node)
{
    json_t *causes = json_array();
    for (const struct gap_leaf *leaf = tree->leaves; leaf < tree->leaves + tree->leaf_count; leaf++)
        if (leaf->node == node && (leaf->cause->kind != CAUSE_UNCOUNTED || node->own.cpu >= 0))
            json_array_append_new(causes, json_pack("{s:s, s:o, s:I}", "cause",
                                                    cause_name(leaf->cause->kind), "ns",
                                                    json_finite(leaf->cause->ns), "calls",
                                                    (json_int_t)leaf->cause->calls));
    return causes;
}

json_t *gap_breakdown_json(const struct gap_tree *tree)
{
    json_t *nodes = json_array();
    for (size_t i = 0; i < tree->count; i++) {
        const struct gap_node *node = tree->nodes[i];
        json_array_append_new(
            nodes,
            json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:o}", "path",
                      gap_path_json(node), "gap_ns", json_finite(node->gap_ns), "own_gap_ns",
                      json_finite(node->own_gap_ns), "typical_ns", json_finite(node->typical_ns),
                      "slow_ns", json_finite(node->slow_ns), "typical_calls",
                      json_finite(node->typical_calls), "slow_calls", json_finite(node->slow_calls),
                      "in_typical", (json_int_t)node->typical_with, "in_slow",
                      (json_int_t)node->slow_with, "causes", own_causes_json(tree, node)));
    }
    return nodes;
}

static json_t *arguments_json(const struct profile_call *kept)
{
    json_t *arguments = json_object();
    for (size_t i = 0; kept && kept->details && i < kept->details->argument_count; i++)
        json_object_set_new(arguments, kept->details->arguments[i].spec,
                            json_bytes(kept->details->arguments[i].value.text));
    return arguments;
}

json_t *gap_worst_json(const struct profile *profile, const struct tail *tail,
                       const struct gap_tree *tree)
{
    const struct tail_call *worst = tail->slow.calls[0];
    const struct cause *cause = tree->worst.cause;
    bool is_known = cause && (cause->kind != CAUSE_UNCOUNTED || tree->worst.node->own.cpu >= 0);
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:o*, s:o, s:b, s:o, s:s*, s:o}", "ns",
        (json_int_t)worst->values[PROFILE_TIME], "start_unix_ns",
        (json_int_t)(profile->start_unix_ns + worst->start_ns), "pid",
        (json_int_t)worst->thread->process->pid, "tid", (json_int_t)worst->thread->tid, "goroutine",
        worst->goroutine ? json_integer((json_int_t)worst->goroutine) : NULL, "share",
        json_finite(tree->worst_share), "is_outlier", gap_tree_has_outlier(tree), "path",
        gap_path_json(tree->worst.node), "cause", is_known ? cause_name(cause->kind) : NULL, "args",
        arguments_json(tail_find_kept(tail, worst)));
}
