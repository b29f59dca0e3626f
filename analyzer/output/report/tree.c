/* tree: the paths of measured functions, with each callee indented under its caller.
 * Narrowed to some functions, it shows the paths that lead to them and all that they call. */
#include "analyzer/output/report/grid.h"
#include "analyzer/output/report/tree_limits.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <math.h>

enum kind { CALLS, TOTAL, SELF, SHARE };

enum role { LEFT_OUT, CALLER, SHOWN };

struct tree {
    const struct report_view *view;
    uint8_t *roles; /* by node index */
    struct tree_line *lines;
    size_t line_count;
    double whole;                    /* of the lead event, over all paths at the top */
    double shown;                    /* the same over the outermost paths that are SHOWN */
    size_t lower_roots, upper_roots; /* how many of those paths' totals are bounds */
};

static void assign_roles(struct tree *tree)
{
    const struct report_view *view = tree->view;
    const struct profile *profile = view->profile;
    AUTO_FREE bool *chosen = memory_calloc(profile->function_count, sizeof *chosen);
    for (size_t f = 0; f < view->function_count; f++)
        chosen[view->functions[f].function->index] = true;
    for (size_t n = 0; n < profile->node_count; n++) {
        const struct profile_node *node = profile->nodes[n];
        bool is_callee =
            view->request->functions && node->parent && tree->roles[node->parent->index];
        if (chosen[node->function->index] || is_callee)
            tree->roles[n] = SHOWN;
        if (tree->roles[n] && !(node->parent && tree->roles[node->parent->index]))
            tree->shown += (double)node->total[view->lead];
        if (node->parent)
            continue;
        enum bound bound = bound_of_node_total(node, view->lead);
        tree->whole += (double)node->total[view->lead];
        tree->lower_roots += (bound & BOUND_LOWER) != 0;
        tree->upper_roots += (bound & BOUND_UPPER) != 0;
    }
    for (size_t n = profile->node_count; n--;) {
        const struct profile_node *parent = profile->nodes[n]->parent;
        if (tree->roles[n] && parent && !tree->roles[parent->index])
            tree->roles[parent->index] = CALLER;
    }
}

static void add_lines(struct tree *tree, const struct profile_node *first)
{
    AUTO_FREE const struct profile_node **siblings = NULL;
    size_t count = 0;
    for (const struct profile_node *node = first; node; node = node->next_sibling)
        if (tree->roles[node->index])
            ARRAY_PUSH(siblings, count, node);
    order_nodes(&tree->view->order, siblings, count);
    for (size_t i = 0; i < count; i++) {
        const struct profile_node *node = siblings[i];
        double total =
            tree->roles[node->index] == SHOWN ? (double)node->total[tree->view->lead] : 0;
        tree->lines[tree->line_count++] =
            (struct tree_line){node, node->depth, total ? total / tree->shown : 0};
        add_lines(tree, siblings[i]->first_child);
    }
}

/* The probe's error in a path's total or self, or 0 when it does not matter. */
static uint64_t error_of(const struct profile_node *node, size_t e, enum kind kind)
{
    uint64_t error = kind == SELF ? node->self_error[e] : node->total_error[e];
    return probe_error_matters(kind == SELF ? node->self[e] : node->total[e], error) ? error : 0;
}

/* If the other paths' totals are too low, this path's fraction is too high. A top-level path is
 * also part of the whole, but its own error moves the fraction in the same direction as its
 * total. */
static enum bound bound_of_fraction(const struct tree *tree, const struct profile_node *node)
{
    enum bound own = bound_of_node_total(node, tree->view->lead);
    if (!node->parent && !node->next_sibling && node == tree->view->profile->first_root)
        return BOUND_EXACT;
    enum bound counted_here = node->parent ? BOUND_EXACT : own;
    return own | bound_reversed(bound_of(tree->lower_roots > !!(counted_here & BOUND_LOWER),
                                         tree->upper_roots > !!(counted_here & BOUND_UPPER)));
}

/* A bound is rounded away from the true figure, so that it stays one. */
static struct number share_text(enum bound bound, uint64_t part, double whole)
{
    double tenths = 1000 * (double)part / whole;
    tenths = bound == BOUND_UPPER ? ceil(tenths) : bound == BOUND_LOWER ? floor(tenths) : tenths;
    struct number share;
    snprintf(share.text, sizeof share.text, "%s%.1f%%", bound_mark(bound_shown(bound, tenths)),
             tenths / 10);
    return share;
}

static struct number cell(const void *context, size_t index, const struct grid_column *column)
{
    const struct tree *tree = context;
    const struct profile_node *node = tree->lines[index].node;
    size_t e = column->event;
    if (column->kind == CALLS)
        return bound_marked(bound_of_calls(node->function), number_count(node->calls));
    if (!(node->counted >> e & 1))
        return GRID_UNKNOWN;
    const struct profile_event *event = &tree->view->profile->events[e];
    bool approximate = node->function->row.metrics[e].estimated || error_of(node, e, column->kind);
    if (column->kind == TOTAL)
        return metric_text(event, (double)node->total[e], bound_of_node_total(node, e),
                           approximate);
    if (column->kind == SELF)
        return metric_text(event, (double)node->self[e], bound_of_node_self(node, e), approximate);
    return tree->whole > 0 ? share_text(bound_of_fraction(tree, node), node->total[e], tree->whole)
                           : (struct number){""};
}

static void label(const void *context, size_t index, struct grid_label *label)
{
    const struct tree *tree = context;
    const struct profile_node *node = tree->lines[index].node;
    label->name = tree->view->names[node->function->index];
    label->depth = node->depth;
    label->faint = tree->roles[node->index] == CALLER;
    label->open = node->open;
    label->open_age_ns = node->function->row.open_age_ns;
    label->within_noise = node->function->row.metrics[tree->view->lead].within_noise;
    label->function = node->function;
    label->total_error = error_of(node, tree->view->lead, TOTAL);
    label->self_error = error_of(node, tree->view->lead, SELF);
    if (node->recursive)
        grid_mark(label, " [recursive]");
    if (node->folded)
        grid_mark(label, " [path not kept]");
}

void tree_write(struct report_view *view)
{
    const struct profile *profile = view->profile;
    struct tree tree = {
        .view = view,
        .roles = arena_alloc(&view->arena, profile->node_count, sizeof *tree.roles),
        .lines = arena_alloc(&view->arena, profile->node_count, sizeof *tree.lines),
    };
    assign_roles(&tree);
    add_lines(&tree, profile->first_root);
    struct tree_limits limits = tree_limits_apply(view->request, tree.lines, &tree.line_count);

    struct grid grid = {.row_count = tree.line_count,
                        .label_title = "function",
                        .context = &tree,
                        .cell = cell,
                        .label = label};
    grid_add(&grid, (struct grid_column){"calls", .kind = CALLS});
    grid_add_event(&grid, view, (struct grid_column){.kind = TOTAL, .event = view->lead});
    grid_add(&grid, (struct grid_column){"self", .rank = 1, .kind = SELF, .event = view->lead});
    grid_add(&grid, (struct grid_column){"share", .rank = 2, .kind = SHARE, .event = view->lead});
    for (const size_t *e = view->events; e < view->events + view->event_count; e++)
        if (*e != view->lead && profile->events[*e].available)
            grid_add_event(&grid, view,
                           (struct grid_column){.rank = 3, .kind = TOTAL, .event = *e});
    grid_write(&grid, view);
    tree_limits_explain(view, &limits);
}
