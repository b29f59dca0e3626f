/* finding: what one round of `hwprof why` shows.
 *
 * `hwprof why` measures a function, looks where the gap between its slow and typical calls lies,
 * measures the callees there, and looks again. This folder decides, and changes no process:
 * - finding.c judges one round's calls: which causes are beyond doubt, and on which paths.
 * - descent.c chooses the functions of the next round.
 * cmd/why runs the rounds.
 *
 * A cause is claimed only if it stands out in several calls, and, where interrupts, a hypervisor or
 * late timers could also produce it, only if it is far more than those do, or is concentrated in
 * one function as they are not. That shows only further down, so a doubtful cause is followed too.
 * Time lost to preemption, or to Go's scheduler, is no cause. */
#pragma once
#include "analyzer/stats/explain/gap_tree.h"

enum { FINDING_LEAST_SLOW_CALLS = 5, FINDING_LEAST_CALLS = 10 * FINDING_LEAST_SLOW_CALLS };

struct finding {
    struct profile *profile; /* of the round */
    struct tail tail;        /* its function is NULL if none was called */
    struct split split;      /* these are empty if no call was slow */
    struct gap_tree tree;
    struct gap_leaf *causes; /* those that are worth following, largest first */
    size_t cause_count;
    bool is_scattered;       /* the one cause is the sum over many paths below its node */
    size_t hints;            /* causes that would be claimed if more calls showed them */
    size_t doubts;           /* those among `causes` that noise could also explain */
    struct gap_leaf doubted; /* the largest that finding_drop_doubts has dropped, or {0} */
};

/* Takes over `profile`. Only calls that began from `from_unix_ns` on count. `function` may be NULL.
 * Free the result, also on failure. */
int finding_make(struct finding *finding, struct profile *profile,
                 const struct profile_function *function, uint64_t from_unix_ns, struct error *err);

/* Leaves only the causes that can be claimed. */
void finding_drop_doubts(struct finding *finding);

void finding_free(struct finding *finding); /* leaves it {0} */

/* Of the gap. */
double finding_share(const struct finding *finding, const struct gap_leaf *cause);
