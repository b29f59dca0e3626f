/* gap_tree: divides the gap between slow and typical calls among all the measured functions below
 * them, and each function's own part among the causes. */
#pragma once
#include "analyzer/stats/explain/causes.h"

/* One path of measured functions from the explained one. Figures are for one call of that. A
 * recursive call counts for the outermost call of its function, so that a cause below it is not
 * divided among the depths. */
struct gap_node {
    const struct profile_function *function;
    struct gap_node *parent, *first_child, *next_sibling; /* children by falling gap */
    size_t depth;
    uint64_t from_ns;                                      /* as in the tail */
    double typical_ns, slow_ns, typical_calls, slow_calls; /* means, with callees */
    size_t typical_with, slow_with;                        /* calls of each group that ran it */
    double gap_ns;                                         /* below 0 where slow calls spend less */
    double own_gap_ns;                                     /* outside its measured callees */
    double worst_ns;                                       /* in the slowest call, with callees */
    struct split own; /* `typical` and `slow` are outside its measured callees too */
};

/* A cause in the own time of one node. */
struct gap_leaf {
    const struct gap_node *node;
    const struct cause *cause;
};

struct gap_tree {
    struct gap_node **nodes; /* depth first, from the root */
    size_t count;
    struct gap_leaf *leaves; /* those that stand out in any slow call, largest first */
    size_t leaf_count;
    /* The slowest call: the node with the most own time above the typical, the largest cause there,
     * and the call's share of all that the slow calls exceed the typical time by. */
    struct gap_leaf worst;
    double worst_share;
    struct arena arena;
};

/* Both groups of `tail` have calls, and `split` is theirs. */
void gap_tree_build(struct gap_tree *tree, const struct profile *profile, const struct tail *tail,
                    const struct split *split);
void gap_tree_free(struct gap_tree *tree); /* harmless on {0} */

/* Whether one of several slow calls holds most of the gap. */
static inline bool gap_tree_has_outlier(const struct gap_tree *tree)
{
    return tree->nodes[0]->slow_with > 2 && tree->worst_share > 0.5;
}

/* Whether calls on the path `call` count for `node`. */
bool gap_node_covers(const struct gap_node *node, const struct profile_node *call);

/* The nodes from the root to `node`: depth + 1 of them. The caller frees the array. */
const struct gap_node **gap_node_path(const struct gap_node *node);
