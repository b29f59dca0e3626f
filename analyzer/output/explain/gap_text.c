#include "analyzer/output/explain/gap.h"
#include "analyzer/output/prose.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/stats/explain/usual_wait.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { NAME_COLUMNS = 80, STEP_COLUMNS = 50, LONGEST_REPEATED_PATH = 3, MOST_PLACES = 6 };

/* Shares of the gap that earn a sentence, and a row. */
static const double sentence_share = 0.1, row_share = 0.02;

#define DURATION(ns) number_duration(round((double)(ns))).text
#define COUNT(count) number_count(count).text

const char *gap_cause_phrase(enum cause_kind kind)
{
    static const char *const phrases[CAUSE_KINDS] = {
        [CAUSE_LOCK_WAIT] = "waiting for a lock",
        [CAUSE_DISK_WAIT] = "waiting for the disk",
        [CAUSE_NET_WAIT] = "waiting for the network",
        [CAUSE_SLEEP] = "sleeping",
        [CAUSE_OTHER_WAIT] = "in a wait of unknown kind",
        [CAUSE_OFF_CPU] = "waiting",
        [CAUSE_GO_RUNNABLE] = "waiting for Go's scheduler",
        [CAUSE_GO_BLOCKED] = "blocked (as on a channel, a mutex or a timer)",
        [CAUSE_GO_SYSCALL] = "in system calls or cgo calls",
        [CAUSE_GO_GC_ASSIST] = "helping the garbage collector",
        [CAUSE_PAGE_FAULTS] = "taking page faults",
        [CAUSE_INSTRUCTIONS] = "running more instructions",
        [CAUSE_CACHE_MISSES] = "stalled by cache misses",
        [CAUSE_BRANCH_MISSES] = "stalled by mispredicted branches",
        [CAUSE_UNCOUNTED] = "running on the CPU",
        [CAUSE_AWAITING] = "awaiting, between polls",
    };
    return phrases[kind];
}

static char *name_of(const struct gap_node *node)
{
    return text_shorten(node->function->name, NAME_COLUMNS);
}

char *gap_path_text(const struct gap_node *node)
{
    AUTO_FREE const struct gap_node **path = gap_node_path(node);
    char *text = NULL;
    for (size_t i = 0; i <= node->depth; i++) {
        AUTO_FREE char *name = text_shorten(path[i]->function->name, STEP_COLUMNS);
        memory_append(&text, " > ", name);
    }
    return text;
}

static double share_of(const struct gap_tree *tree, double ns)
{
    return tree->nodes[0]->gap_ns > 0 ? fmin(ns / tree->nodes[0]->gap_ns, 1) : 0;
}

/* Without CPU time, what no count explains may be on the CPU or off it. */
static bool is_known(const struct gap_node *node, const struct cause *cause)
{
    return cause->kind != CAUSE_UNCOUNTED || node->own.cpu >= 0;
}

/* What the slow calls do in a node's own time, largest first; or NULL. */
static char *own_causes_text(const struct gap_tree *tree, const struct gap_node *node)
{
    char *text = NULL;
    for (const struct gap_leaf *leaf = tree->leaves; leaf < END_OF(tree->leaves, tree->leaf_count);
         leaf++)
        if (leaf->node == node && leaf->cause->ns >= 0.25 * node->own_gap_ns &&
            is_known(node, leaf->cause))
            memory_append(&text, " and ", gap_cause_phrase(leaf->cause->kind));
    return text;
}

/* ---- Sentences ---- */

char *gap_wait_text(const struct gap_leaf *leaf, struct symbolizer *symbolizer)
{
    const struct profile_wait *wait = usual_wait_find(leaf);
    if (!wait || wait->kind == HWP_WAIT_SLEEP || (wait->kind == HWP_WAIT_OTHER && !*wait->file))
        return NULL;
    AUTO_FREE char *what = wait_describe(symbolizer, wait);
    return memory_asprintf("One call waited %s %s.", DURATION(wait->ns), what);
}

static bool is_rare(const struct gap_tree *tree, const struct gap_node *node)
{
    const struct gap_node *root = tree->nodes[0];
    return node->parent && node->parent->typical_with && !node->typical_with &&
           share_of(tree, node->gap_ns) >= sentence_share &&
           node->slow_ns * (double)root->slow_with >= root->typical_ns * (double)node->slow_with;
}

bool gap_has_rare_callee(const struct gap_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        if (is_rare(tree, tree->nodes[i]))
            return true;
    return false;
}

void gap_print_rare_callees(const struct gap_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        const struct gap_node *node = tree->nodes[i];
        if (!is_rare(tree, node))
            continue;
        AUTO_FREE char *name = name_of(node);
        prose("- %s slow call%s ran %s, which no typical call does. It took %s%s.",
              COUNT(node->slow_with), number_plural(node->slow_with), name,
              DURATION(node->slow_ns * (double)tree->nodes[0]->slow_with / (double)node->slow_with),
              node->slow_with > 1 ? " in each, on average" : "");
    }
}

static void print_place(const struct gap_tree *tree, const struct gap_node *node)
{
    AUTO_FREE char *name = name_of(node);
    AUTO_FREE char *causes = own_causes_text(tree, node);
    AUTO_FREE char *path = gap_path_text(node);
    AUTO_FREE char *text = memory_asprintf(
        "- %.0f%% of the gap is inside %s%s%s%s.", 100 * share_of(tree, node->own_gap_ns), name,
        node->first_child ? " and outside its measured callees" : "", causes ? ", " : "",
        causes ?: "");
    if (node->typical_calls > 0 && node->slow_calls >= 1.25 * node->typical_calls + 0.5) {
        AUTO_FREE char *more =
            memory_asprintf("A slow call runs it %s times, and a typical one %s.",
                            number_short(round(10 * node->slow_calls) / 10).text,
                            number_short(round(100 * node->typical_calls) / 100).text);
        memory_append(&text, " ", more);
    }
    if (node->depth > 1)
        prose("%s The path is %s.", text, path);
    else
        prose("%s", text);
}

static int by_falling_own_gap(const void *left, const void *right)
{
    const struct gap_node *a = *(struct gap_node *const *)left,
                          *b = *(struct gap_node *const *)right;
    return ORDER(b->own_gap_ns, a->own_gap_ns) ?: ORDER(a->function->index, b->function->index);
}

void gap_print_places(const struct gap_tree *tree)
{
    AUTO_FREE struct gap_node **places = NULL;
    size_t count = 0;
    for (size_t i = 0; tree->count > 1 && i < tree->count; i++)
        if (share_of(tree, tree->nodes[i]->own_gap_ns) >= sentence_share)
            ARRAY_PUSH(places, count, tree->nodes[i]);
    ARRAY_SORT(places, count, by_falling_own_gap);
    for (size_t i = 0; i < MIN(count, MOST_PLACES); i++)
        print_place(tree, places[i]);
}

void gap_print_value(const struct slow_value *value)
{
    if (value->argument)
        prose("- One argument: %s of %s of the slowest calls had %s = %s, against %s%s%% of all "
              "calls. They took %s on average.",
              COUNT(value->calls), COUNT(value->known_calls), value->argument->spec,
              value->argument->value.text, value->is_upper_bound ? "at most " : "",
              number_short(100 * value->fraction).text, DURATION(value->mean_ns));
}

/* ---- The table ---- */

static void print_row(const struct gap_tree *tree, double typical_ns, double slow_ns, size_t depth,
                      const char *name, const char *causes)
{
    printf("  %5.0f%% %10s %10s  %*s%s%s%s\n", 100 * share_of(tree, slow_ns - typical_ns),
           DURATION(typical_ns), DURATION(slow_ns), 2 * (int)depth, "", name, causes ? ": " : "",
           causes ?: "");
}

static bool has_row(const struct gap_tree *tree, const struct gap_node *node)
{
    return node && share_of(tree, node->gap_ns) >= row_share;
}

static void print_own_row(const struct gap_tree *tree, const struct gap_node *node)
{
    AUTO_FREE char *causes = own_causes_text(tree, node);
    print_row(tree, node->own.typical[PROFILE_TIME], node->own.slow[PROFILE_TIME], node->depth + 1,
              "(itself)", causes);
}

static void print_rows(const struct gap_tree *tree, const struct gap_node *node)
{
    AUTO_FREE char *name = name_of(node);
    bool is_leaf = node->own_gap_ns >= 0.9 * node->gap_ns && !has_row(tree, node->first_child);
    AUTO_FREE char *causes = is_leaf ? own_causes_text(tree, node) : NULL;
    print_row(tree, node->typical_ns, node->slow_ns, node->depth, name, causes);
    if (is_leaf)
        return;
    bool owes_own_row = share_of(tree, node->own_gap_ns) >= row_share;
    const struct gap_node *child = node->first_child;
    for (; has_row(tree, child); child = child->next_sibling) {
        if (owes_own_row && node->own_gap_ns > child->gap_ns) {
            print_own_row(tree, node);
            owes_own_row = false;
        }
        print_rows(tree, child);
    }
    if (owes_own_row)
        print_own_row(tree, node);
    double typical_ns = 0, slow_ns = 0;
    size_t rest = 0;
    for (; child && child->gap_ns > 0; child = child->next_sibling, rest++) {
        typical_ns += child->typical_ns;
        slow_ns += child->slow_ns;
    }
    AUTO_FREE char *others = memory_asprintf("(%s more callees)", COUNT(rest));
    if (share_of(tree, slow_ns - typical_ns) >= row_share)
        print_row(tree, typical_ns, slow_ns, node->depth + 1, others, NULL);
}

void gap_print_table(const struct gap_tree *tree)
{
    if (tree->count < 2 || tree->nodes[0]->gap_ns <= 0)
        return;
    printf("\n  %6s %10s %10s  %s\n", "of gap", "typical", "slow", "time of one call, by function");
    print_rows(tree, tree->nodes[0]);
    for (size_t i = 1; i < tree->count; i++) {
        const struct profile_function *function = tree->nodes[i]->function;
        if (function->row.skipped_calls ||
            function->measured_for.ns < tree->nodes[0]->function->measured_for.ns / 10 * 9) {
            AUTO_FREE char *name = name_of(tree->nodes[i]);
            putchar('\n');
            prose("Some calls of callees such as %s were not measured. Their time counts for the "
                  "caller itself, so the callees' shares are lower bounds.",
                  name);
            return;
        }
    }
}

/* ---- The worst call ---- */

static void print_worst_place(const struct gap_tree *tree)
{
    const struct gap_node *node = tree->worst.node;
    const struct cause *cause = tree->worst.cause;
    AUTO_FREE char *path =
        node->depth < LONGEST_REPEATED_PATH ? gap_path_text(node) : name_of(node);
    if (cause && is_known(node, cause))
        prose("  It spent %s more than usual %s%s%s.", DURATION(cause->ns),
              gap_cause_phrase(cause->kind), node->parent ? ", in " : "", node->parent ? path : "");
    else if (node->parent)
        prose("  It spent %s in %s.", DURATION(node->worst_ns), path);
}

static void print_arguments(const struct profile_call *kept)
{
    char *list = NULL;
    for (size_t i = 0; kept && kept->details && i < kept->details->argument_count; i++) {
        const struct profile_argument *argument = &kept->details->arguments[i];
        AUTO_FREE char *item = memory_asprintf("%s = %s", argument->spec, argument->value.text);
        memory_append(&list, ", ", item);
    }
    if (list)
        prose("  It had %s", list);
    free(list);
}

static void print_waits(const struct profile_call *kept, struct symbolizer *symbolizer)
{
    for (size_t i = 0; kept && i < kept->wait_count; i++)
        if (kept->waits[i].kind != HWP_WAIT_RUN_QUEUE &&
            (double)kept->waits[i].ns >= sentence_share * (double)kept->values[PROFILE_TIME])
            wait_print(stdout, symbolizer, &kept->waits[i], 2);
}

static void print_outlier(const struct gap_tree *tree)
{
    const struct gap_node *root = tree->nodes[0];
    double count = (double)root->slow_with;
    prose("  This one call makes up %.0f%% of the gap. The other slow calls took %s on average.",
          100 * tree->worst_share,
          DURATION((root->slow_ns * count - root->worst_ns) / (count - 1)));
}

/* `hwprof slowest` lists calls by their whole time, which may put another call first. */
static void print_time_with_preemption(const struct profile *profile, const struct tail *tail)
{
    enum { NOTICEABLE_PART = 100 };
    const struct profile_function *function = tail->function;
    const struct tail_events events = tail_events_of(profile);
    uint64_t own_ns = tail->slow.calls[0]->values[PROFILE_TIME], longest_ns = own_ns;
    for (size_t i = 0; i < function->slowest_count; i++) {
        const struct profile_call *call = &function->slowest[i];
        if (tail_lost_ns(&events, call) > call->values[PROFILE_TIME] / NOTICEABLE_PART)
            longest_ns = MAX(longest_ns, call->values[PROFILE_TIME]);
    }
    if (longest_ns - own_ns > own_ns / NOTICEABLE_PART)
        prose("  That leaves out waiting for a CPU. With it, a call took as long as %s.",
              DURATION(longest_ns));
}

void gap_print_worst(const struct profile *profile, const struct tail *tail,
                     const struct gap_tree *tree, struct symbolizer *symbolizer)
{
    const struct tail_call *worst = tail->slow.calls[0];
    uint64_t unix_ns = profile->start_unix_ns + worst->start_ns;
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    struct tm local;
    char clock[32] = "";
    if (localtime_r(&seconds, &local))
        strftime(clock, sizeof clock, "%T", &local);
    AUTO_FREE char *process = profile_name_process(worst->thread->process);
    char goroutine[48] = "";
    if (worst->goroutine)
        snprintf(goroutine, sizeof goroutine, ", on goroutine %" PRIu64, worst->goroutine);
    putchar('\n');
    prose("The worst call took %s. It began at %s.%03u in %s%s.",
          DURATION(worst->values[PROFILE_TIME]), clock,
          (unsigned)(unix_ns % NS_PER_SECOND / 1000000), process, goroutine);
    const struct profile_call *kept = tail_find_kept(tail, worst);
    print_time_with_preemption(profile, tail);
    if (gap_tree_has_outlier(tree))
        print_outlier(tree);
    print_arguments(kept);
    print_worst_place(tree);
    print_waits(kept, symbolizer);
}
