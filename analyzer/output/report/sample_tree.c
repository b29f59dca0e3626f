/* sample_tree: the sampled paths, with each callee indented under its caller. Narrowed to some
 * functions, it has each of them at the top, with all that it calls from anywhere. */
#include "analyzer/output/report/grid.h"
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/report/sample_view.h"
#include "analyzer/output/report/tree_limits.h"
#include "common/util/util.h"

#include <math.h>
#include <sys/param.h>

enum { SHALLOW_LEVELS = 12 };

enum column { TOTAL, SHARE, MARGIN, SELF, WAITING };

/* The nodes that one line stands for: more than one where paths are joined at a chosen function. */
struct branch {
    const struct sampled_function *function;
    bool inlined, is_recursive;
    struct sampled_amount self[SAMPLED_MEASURE_COUNT], total[SAMPLED_MEASURE_COUNT];
    const struct sampled_node **nodes; /* a range of the list that it was found in */
    size_t node_count;
    uint64_t rank[2];
    uint32_t indent;
    bool continues; /* it is the only callee of the line above, and is not indented */
};

struct tree {
    struct report_view *view;
    enum sampled_measure measure, waits;
    struct tree_line *lines;
    size_t line_count;
};

static int by_function(const void *left, const void *right)
{
    const struct sampled_node *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(a->function->index, b->function->index);
}

static int by_rank(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return ORDER(b->rank[0], a->rank[0])
               ?: ORDER(b->rank[1], a->rank[1]) ?: ORDER(a->function->index, b->function->index);
}

/* A function's direct calls of itself stay on its line, or each level would take one. The caller
 * frees the array. */
static const struct sampled_node **find_callees(struct branch *branch, size_t *count)
{
    const struct sampled_node **callees = NULL;
    AUTO_FREE const struct sampled_node **levels = NULL;
    size_t level_count = 0;
    for (size_t i = 0; i < branch->node_count; i++)
        ARRAY_PUSH(levels, level_count, branch->nodes[i]);
    for (size_t i = 0; i < level_count; i++)
        for (const struct sampled_node *node = levels[i]->first_child; node;
             node = node->next_sibling) {
            if (node->function != branch->function) {
                ARRAY_PUSH(callees, *count, node);
                continue;
            }
            ARRAY_PUSH(levels, level_count, node);
            sampled_add(branch->self, node->self);
            branch->inlined &= node->inlined;
            branch->is_recursive = true;
        }
    return callees;
}

/* Adds a line for each function among `nodes`, each followed by the lines of its callees. */
static void add_lines(struct tree *tree, const struct sampled_node **nodes, size_t count,
                      uint32_t depth)
{
    ARRAY_SORT(nodes, count, by_function);
    struct branch *branches = arena_alloc(&tree->view->arena, count, sizeof *branches);
    size_t branch_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || nodes[i]->function != nodes[i - 1]->function)
            branches[branch_count++] =
                (struct branch){nodes[i]->function, true, .nodes = &nodes[i]};
        struct branch *branch = &branches[branch_count - 1];
        branch->node_count++;
        branch->inlined &= nodes[i]->inlined;
        sampled_add(branch->self, nodes[i]->self);
        sampled_add(branch->total, nodes[i]->total);
        branch->rank[0] = branch->total[tree->measure].value;
        branch->rank[1] = branch->total[tree->waits].value;
    }
    ARRAY_SORT(branches, branch_count, by_rank);
    for (struct branch *branch = branches; branch < END_OF(branches, branch_count); branch++) {
        if (!branch->rank[0] && !branch->rank[1])
            break;
        ARRAY_PUSH(tree->lines, tree->line_count, (struct tree_line){branch, .depth = depth});
        size_t callee_count = 0;
        AUTO_FREE const struct sampled_node **callees = find_callees(branch, &callee_count);
        add_lines(tree, callees, callee_count, depth + 1);
    }
}

static void add_tops(struct tree *tree)
{
    const struct sample_view *sampled = tree->view->sampled;
    AUTO_FREE const struct sampled_node **tops = NULL;
    size_t count = 0;
    for (const struct sampled_node *node = sampled->samples->first_root; node;) {
        bool is_top = !sampled->chosen || sampled->chosen[node->function->index];
        if (is_top)
            ARRAY_PUSH(tops, count, node);
        node = sampled_next_node(node, !is_top);
    }
    add_lines(tree, tops, count, 0);
}

/* A wait counts by its part of all the time, so that a short one does not fill the tree. */
static void give_shares(struct tree *tree)
{
    double whole = 0, all_time = 0;
    for (const struct tree_line *line = tree->lines; line < END_OF(tree->lines, tree->line_count);
         line++) {
        const struct branch *branch = line->node;
        whole += line->depth ? 0 : (double)branch->rank[0];
        all_time += line->depth ? 0 : (double)(branch->rank[1] + branch->total[SAMPLED_CPU].value);
    }
    for (struct tree_line *line = tree->lines; line < END_OF(tree->lines, tree->line_count);
         line++) {
        const struct branch *branch = line->node;
        line->share = fmax((double)branch->rank[0] / fmax(whole, 1),
                           (double)branch->rank[1] / fmax(all_time, 1));
    }
}

/* Real stacks have long runs of frames that each call one other, which would leave no room for
 * names. Returns whether it has folded any. */
static bool fold_chains(struct tree *tree)
{
    size_t count = tree->line_count, deepest = 0;
    AUTO_FREE size_t *path = memory_calloc(count, sizeof *path); /* by depth: a line */
    AUTO_FREE size_t *callers = memory_calloc(count, sizeof *callers);
    AUTO_FREE size_t *callee_counts = memory_calloc(count, sizeof *callee_counts);
    for (size_t i = 0; i < count; i++) {
        uint32_t depth = tree->lines[i].depth;
        path[depth] = i;
        deepest = MAX(deepest, depth);
        if (depth)
            callee_counts[callers[i] = path[depth - 1]]++;
    }
    bool has_folded = false;
    for (size_t i = 0; i < count; i++) {
        struct branch *branch = (struct branch *)tree->lines[i].node;
        const struct branch *caller = tree->lines[callers[i]].node;
        if (!tree->lines[i].depth)
            continue;
        branch->continues = deepest >= SHALLOW_LEVELS && callee_counts[callers[i]] == 1;
        branch->indent = caller->indent + (branch->continues ? 0 : 1 + caller->continues);
        has_folded |= branch->continues;
    }
    return has_folded;
}

static struct number cell(const void *context, size_t row, const struct grid_column *column)
{
    const struct tree *tree = context;
    const struct branch *branch = tree->lines[row].node;
    struct sampled_amount whole = tree->view->sampled->samples->whole[tree->measure];
    if (column->kind == WAITING)
        return sample_amount_text(tree->waits, branch->total[tree->waits]);
    if (column->kind == SHARE)
        return sample_share_text(branch->total[tree->measure], whole);
    if (column->kind == MARGIN)
        return sample_margin_text(branch->total[tree->measure], whole);
    return sample_amount_text(tree->measure,
                              (column->kind == SELF ? branch->self : branch->total)[tree->measure]);
}

static void label(const void *context, size_t row, struct grid_label *label)
{
    const struct tree *tree = context;
    const struct branch *branch = tree->lines[row].node;
    label->name = branch->function->name;
    label->depth = branch->indent;
    label->prefix = branch->continues ? "> " : NULL;
    label->faint = breakdown_is_runtime(branch->function);
    if (branch->inlined)
        grid_mark(label, " [inlined]");
    if (branch->is_recursive)
        grid_mark(label, " [recursive]");
}

void sample_tree_write(struct report_view *view)
{
    const struct sample_view *sampled = view->sampled;
    bool is_on_cpu = sampled->measure == samples_lead(sampled->samples);
    enum sampled_measure waits = sampled->chosen ? SAMPLED_OFF_CPU : SAMPLED_WAITING;
    struct tree tree = {view, sampled->measure, .waits = is_on_cpu ? waits : sampled->measure};
    add_tops(&tree);
    give_shares(&tree);
    struct tree_limits limits = tree_limits_apply(view->request, tree.lines, &tree.line_count);
    bool has_folded = fold_chains(&tree);

    struct grid grid = {.row_count = tree.line_count,
                        .label_title = "function",
                        .context = &tree,
                        .cell = cell,
                        .label = label,
                        .has_own_key = true};
    const char *title = sampled->measure == SAMPLED_EVENTS ? sampled->samples->event : "cpu";
    grid_add(&grid, (struct grid_column){is_on_cpu ? title : "off-cpu", .kind = TOTAL});
    grid_add(&grid, (struct grid_column){"share", .kind = SHARE});
    grid_add(&grid, (struct grid_column){"+-", .rank = 3, .kind = MARGIN});
    grid_add(&grid, (struct grid_column){"self", .rank = 2, .kind = SELF});
    if (is_on_cpu)
        grid_add(&grid, (struct grid_column){"off-cpu", .rank = 1, .kind = WAITING});
    grid_write(&grid, view);
    if (has_folded)
        remark(view, 0, STYLE_DIM, "> is called by the line above, which has no other callee here");
    tree_limits_explain(view, &limits);
    const struct sampled_amount *whole = sampled->samples->whole;
    if (tree.waits == SAMPLED_WAITING &&
        whole[SAMPLED_OFF_CPU].value > whole[SAMPLED_WAITING].value)
        remark(view, 0, STYLE_DIM,
               "Left out: the waits of idle threads; --event off-cpu-with-idle shows them");
    free(tree.lines);
}
