#include "analyzer/stats/why/finding.h"

#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <math.h>
#include <sys/param.h>

static const double least_share = 0.05; /* of the gap */

/* What the machine may add to any function: a share of its time, in stalls up to a length. */
static const double noise_share = 0.1, longest_noise_ns = 2e6;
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

static bool is_beyond_noise(const struct finding *finding, const struct gap_leaf *leaf)
{
    const struct cause *cause = leaf->cause;
    const struct split *split = &finding->split;
    double typical_ns = split->typical[PROFILE_TIME],
           each_ns = cause->clear_ns / (double)cause->calls;
    double all_ns =
        typical_ns * (double)finding->tail.calls + split->gap_ns * (double)finding->tail.slow.count;
    bool matters = each_ns >= 0.4 * typical_ns &&
                   (each_ns >= short_ns || cause->clear_ns >= frequent_share * all_ns);
    bool exceeds_noise = cause->clear_ns >= noise_share * all_ns ||
                         (each_ns >= longest_noise_ns && each_ns >= 20 * typical_ns);
    switch (cause->kind) {
    case CAUSE_GO_RUNNABLE:
        return false;
    case CAUSE_LOCK_WAIT:
    case CAUSE_DISK_WAIT:
    case CAUSE_NET_WAIT:
    case CAUSE_PAGE_FAULTS:
    case CAUSE_GO_GC_ASSIST:
        return matters;
    default:
        /* A wait that typical calls have too ends late whenever the machine is busy. */
        if (cause_is_off_cpu(cause->kind) && cause->kind != CAUSE_OTHER_WAIT &&
            leaf->node->own.typical[PROFILE_TIME] - leaf->node->own.typical[MAX(split->cpu, 0)] <
                0.1 * typical_ns)
            return matters;
        return matters && (exceeds_noise || runs_more(finding, leaf->node));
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
    for (const struct gap_leaf *leaf = tree->leaves; leaf < tree->leaves + tree->leaf_count;
         leaf++) {
        bool is_known = leaf->cause->kind != CAUSE_UNCOUNTED || finding->split.cpu >= 0;
        if (!is_known || leaf->cause->clear_ns < least_share * gap_ns ||
            !is_beyond_noise(finding, leaf))
            continue;
        if (leaf->cause->calls >= FINDING_LEAST_SLOW_CALLS)
            ARRAY_PUSH(finding->causes, finding->cause_count, *leaf);
        else
            finding->hints++;
    }
    return 0;
}

void finding_free(struct finding *finding)
{
    free(finding->causes);
    gap_tree_free(&finding->tree);
    tail_free(&finding->tail);
    profile_free(finding->profile);
    *finding = (struct finding){0};
}
