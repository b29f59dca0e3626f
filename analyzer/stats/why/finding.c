#include "analyzer/stats/why/finding.h"

#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <sys/param.h>

static const double least_share = 0.05, least_scattered_share = 0.5; /* of the gap */

/* What the machine may add to any function: a share of its time. */
static const double noise_share = 0.1;
/* It seldom adds more than this. Up to noise_share, it takes a concentration in one function that
 * chance would give this seldom. */
static const double usual_noise_share = 0.015, chance = 1e-6, probe_exposure_ns = 1000;
/* A shorter wait, or burst of page faults, matters only if it is frequent. */
static const double short_ns = 100e3, frequent_share = 0.02;

double finding_share(const struct finding *finding, const struct gap_leaf *cause)
{
    return fmin(cause->cause->ns / finding->split.gap_ns, 1);
}

/* Noise makes a function slower, but does not make a call run it, or run it more often. */
static bool runs_more(const struct finding *finding, const struct gap_node *node)
{
    double calls = node->slow_calls * (double)finding->tail.slow.count / (double)node->slow_with;
    return calls >= 2 * node->typical_calls;
}

/* Noise on the CPU strikes each function for as long as it runs, and so do probes. */
static double exposure_ns(const struct finding *finding, const struct gap_node *node)
{
    double probes = node->typical_calls;
    for (const struct gap_node *child = node->first_child; child; child = child->next_sibling)
        probes += child->typical_calls;
    return node->own.typical[MAX(finding->split.cpu, 0)] + probes * probe_exposure_ns;
}

/* Whether far more of the stalls on the CPU are in this function than its time would draw. */
static bool is_concentrated(const struct finding *finding, const struct gap_leaf *leaf)
{
    const struct gap_tree *tree = &finding->tree;
    double all_ns = 0;
    size_t stalls = 0;
    for (size_t i = 0; i < tree->count; i++) {
        all_ns += exposure_ns(finding, tree->nodes[i]);
        stalls += tree->nodes[i]->own.causes[leaf->cause->kind].calls;
    }
    double expected = exposure_ns(finding, leaf->node) / all_ns;
    return !cause_is_off_cpu(leaf->cause->kind) &&
           (double)leaf->cause->calls >= 1.5 * expected * (double)stalls &&
           gsl_cdf_binomial_Q((unsigned)leaf->cause->calls - 1, expected, (unsigned)stalls) <
               chance;
}

/* One stall of the machine can outweigh all else, so the worst call counts as an average one. */
static double without_outlier_ns(const struct cause *cause)
{
    double calls = (double)cause->calls;
    return cause->calls < FINDING_LEAST_SLOW_CALLS
               ? cause->clear_ns
               : (cause->clear_ns - cause->worst_ns) * calls / (calls - 1);
}

enum standing { NOISE, DOUBTFUL, BEYOND_NOISE };

static enum standing standing_of(const struct finding *finding, const struct gap_leaf *leaf)
{
    const struct cause *cause = leaf->cause;
    const struct split *split = &finding->split;
    double typical_ns = split->typical[PROFILE_TIME],
           each_ns = cause->clear_ns / (double)cause->calls;
    double all_ns =
        typical_ns * (double)finding->tail.calls + split->gap_ns * (double)finding->tail.slow.count;
    if (cause->kind == CAUSE_GO_RUNNABLE || each_ns < 0.4 * typical_ns ||
        (each_ns < short_ns && cause->clear_ns < frequent_share * all_ns))
        return NOISE;
    if (cause->kind <= CAUSE_NET_WAIT || cause->kind == CAUSE_PAGE_FAULTS ||
        cause->kind == CAUSE_GO_GC_ASSIST)
        return BEYOND_NOISE;
    /* A wait that typical calls have too ends late whenever the machine is busy. */
    const double *own = leaf->node->own.typical;
    if (cause_is_off_cpu(cause->kind) && cause->kind != CAUSE_OTHER_WAIT &&
        own[PROFILE_TIME] - own[MAX(split->cpu, 0)] < 0.1 * typical_ns)
        return BEYOND_NOISE;
    double recurring_ns = without_outlier_ns(cause);
    all_ns -= cause->clear_ns - recurring_ns;
    if (recurring_ns >= noise_share * all_ns ||
        causes_is_long_run(recurring_ns / (double)cause->calls, typical_ns) ||
        runs_more(finding, leaf->node))
        return BEYOND_NOISE;
    if (recurring_ns < usual_noise_share * all_ns)
        return NOISE;
    return is_concentrated(finding, leaf) ? BEYOND_NOISE : DOUBTFUL;
}

/* A wait that is reached by so many paths that none holds its least_share, as a lock that every
 * handler takes, is claimed for the explained function as a whole. */
static void add_scattered_wait(struct finding *finding)
{
    const struct split *split = &finding->split;
    double gap_ns = split->gap_ns * (double)finding->tail.slow.count;
    double typical_ns = split->typical[PROFILE_TIME];
    bool typical_calls_wait = typical_ns - split->typical[MAX(split->cpu, 0)] >= 0.1 * typical_ns;
    for (enum cause_kind kind = 0; kind <= (typical_calls_wait ? CAUSE_NET_WAIT : CAUSE_SLEEP);
         kind++) {
        struct gap_leaf leaf = {finding->tree.nodes[0], &split->causes[kind]};
        if (leaf.cause->calls < FINDING_LEAST_SLOW_CALLS ||
            leaf.cause->clear_ns < least_scattered_share * gap_ns ||
            standing_of(finding, &leaf) != BEYOND_NOISE)
            continue;
        /* A finding may move, and its arena does not. */
        struct cause *copy = arena_alloc(&finding->tree.arena, 1, sizeof *copy);
        *copy = *leaf.cause;
        ARRAY_PUSH(finding->causes, finding->cause_count, (struct gap_leaf){leaf.node, copy});
        finding->is_scattered = true;
        return;
    }
}

int finding_make(struct finding *finding, struct profile *profile,
                 const struct profile_function *function, uint64_t from_unix_ns, struct error *err)
{
    *finding = (struct finding){
        profile,
        .tail = {function, amount_less(from_unix_ns, profile->start_unix_ns), .is_wide = true}};
    struct tail *tail = &finding->tail;
    if (function && tails_collect(profile, tail, 1, err) < 0)
        return err->code;
    if (!tail->slow.count)
        return 0;
    finding->split = causes_split(profile, tail);
    struct gap_tree *tree = &finding->tree;
    gap_tree_build(tree, profile, tail, &finding->split);
    double gap_ns = finding->split.gap_ns * (double)tail->slow.count;
    for (const struct gap_leaf *leaf = tree->leaves; leaf < END_OF(tree->leaves, tree->leaf_count);
         leaf++) {
        bool is_known = leaf->cause->kind != CAUSE_UNCOUNTED || finding->split.cpu >= 0;
        enum standing standing = is_known && leaf->cause->clear_ns >= least_share * gap_ns
                                     ? standing_of(finding, leaf)
                                     : NOISE;
        if (standing != NOISE && leaf->cause->calls >= FINDING_LEAST_SLOW_CALLS) {
            ARRAY_PUSH(finding->causes, finding->cause_count, *leaf);
            finding->doubts += standing == DOUBTFUL;
        } else {
            finding->hints += standing == BEYOND_NOISE;
        }
    }
    if (!finding->cause_count && !finding->hints)
        add_scattered_wait(finding);
    return 0;
}

void finding_drop_doubts(struct finding *finding)
{
    size_t kept = 0;
    for (size_t i = 0; i < finding->cause_count; i++)
        if (standing_of(finding, &finding->causes[i]) == BEYOND_NOISE)
            finding->causes[kept++] = finding->causes[i];
        else if (!finding->doubted.node)
            finding->doubted = finding->causes[i];
    finding->cause_count = kept;
    finding->doubts = 0;
}

void finding_free(struct finding *finding)
{
    free(finding->causes);
    gap_tree_free(&finding->tree);
    tail_free(&finding->tail);
    profile_free(finding->profile);
    *finding = (struct finding){0};
}
