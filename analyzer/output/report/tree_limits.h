/* tree_limits: which lines of a tree are shown, so that a large one can still be read. */
#pragma once
#include "analyzer/output/report/view.h"

struct tree_line {
    const void *node;
    uint32_t depth; /* 0 at the top */
    double share;   /* of the whole tree, from 0 to 1 */
};

struct tree_limits {
    double least_share;
    size_t too_small, too_deep; /* lines that were left out */
};

/* Takes out of `lines`, which are depth first, those past the request's depth or under its least
 * share. A line stays if one below it does. Without a least share in the request, it is the lowest
 * that gives a tree of a few screens. */
struct tree_limits tree_limits_apply(const struct report_request *request, struct tree_line *lines,
                                     size_t *count);

/* Says what was left out, and how to see it. */
void tree_limits_explain(const struct report_view *view, const struct tree_limits *limits);
