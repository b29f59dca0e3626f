/* causes: splits the gap between slow and typical calls by what the counters show.
 *
 * A goroutine's states, and time off the CPU, are measured. Time on the CPU is divided among the
 * counts that rose, by what each usually costs, so those parts are estimates; the remainder is
 * CAUSE_UNCOUNTED. The parts of each slow call add up to its gap. A cause is reported only when it
 * exceeds what interrupts and other programs do to any function. */
#pragma once
#include "analyzer/stats/explain/tail.h"

enum cause_kind {
    CAUSE_OFF_CPU,
    CAUSE_GO_RUNNABLE, /* these four are the states of a goroutine, which are measured */
    CAUSE_GO_BLOCKED,
    CAUSE_GO_SYSCALL,
    CAUSE_GO_GC_ASSIST,
    CAUSE_PAGE_FAULTS,
    CAUSE_INSTRUCTIONS,
    CAUSE_CACHE_MISSES,
    CAUSE_BRANCH_MISSES,
    CAUSE_UNCOUNTED, /* on the CPU, if CPU time was counted */
    CAUSE_AWAITING,  /* between the polls of an async function */
    CAUSE_KINDS,
};

static inline bool cause_is_of_go(enum cause_kind kind)
{
    return kind >= CAUSE_GO_RUNNABLE && kind <= CAUSE_GO_GC_ASSIST;
}

struct cause {
    enum cause_kind kind;
    int event;    /* that shows it, or -1 when none was counted */
    double ns;    /* its part of the gap */
    size_t calls; /* slow calls in which it stands out */
    bool reported;
};

struct split {
    /* Means by event; NaN where a group has no figure. */
    double typical[PROFILE_MAX_EVENTS], slow[PROFILE_MAX_EVENTS];
    double typical_wait_ns, slow_wait_ns; /* between polls */
    double gap_ns;
    int cpu, switches, cycles;        /* events, or -1 */
    struct cause causes[CAUSE_KINDS]; /* by kind */
    size_t reported_count;
    bool stepped; /* as tail_is_stepped; `cpu` and `switches` are left out */
};

/* Both groups of `tail` have calls. */
struct split causes_split(const struct profile *profile, const struct tail *tail);

/* The causes by falling part of the gap. */
void causes_rank(const struct split *split, struct cause ranked[CAUSE_KINDS]);
