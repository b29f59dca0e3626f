/* causes: splits the gap between slow and typical calls by what the counters show.
 *
 * Waits, a goroutine's states, and time off the CPU, are measured. Time on the CPU is divided among
 * the counts that rose, by what each usually costs, so those parts are estimates; the remainder is
 * CAUSE_UNCOUNTED. The parts of each slow call add up to its gap. A cause is reported only when it
 * exceeds what interrupts and other programs do to any function. */
#pragma once
#include "analyzer/stats/explain/tail.h"

enum cause_kind {
    CAUSE_LOCK_WAIT, /* these five are the waits, which are measured */
    CAUSE_DISK_WAIT,
    CAUSE_NET_WAIT,
    CAUSE_SLEEP,
    CAUSE_OTHER_WAIT,
    CAUSE_OFF_CPU,     /* where the waits were not recorded */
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

static inline bool cause_is_kind_of_wait(enum cause_kind kind)
{
    return kind <= CAUSE_OTHER_WAIT;
}

static inline bool cause_is_off_cpu(enum cause_kind kind)
{
    return kind <= CAUSE_GO_SYSCALL || kind == CAUSE_AWAITING;
}

/* As JSON has it. */
const char *cause_name(enum cause_kind kind);

static inline bool cause_is_of_go(enum cause_kind kind)
{
    return kind >= CAUSE_GO_RUNNABLE && kind <= CAUSE_GO_GC_ASSIST;
}

struct cause {
    enum cause_kind kind;
    int event;       /* that shows it, or -1 when none was counted */
    double ns;       /* its part of the gap */
    size_t calls;    /* slow calls in which it stands out */
    double clear_ns; /* its sum over those calls */
    double worst_ns; /* the most in one of them */
    bool reported;
};

struct split {
    /* Means by event; NaN where a group has no figure. */
    double typical[PROFILE_MAX_EVENTS], slow[PROFILE_MAX_EVENTS];
    double typical_wait_ns, slow_wait_ns; /* between polls */
    size_t long_runs;   /* slow calls that ran on the CPU for milliseconds more than is typical */
    double long_run_ns; /* their part of the gap */
    double gap_ns;
    double whole_typical_ns;   /* of the explained function, also in the split of a part of it */
    int cpu, switches, cycles; /* events, or -1 */
    struct cause causes[CAUSE_KINDS]; /* by kind */
    size_t reported_count;
    bool stepped; /* as tail_is_stepped; `cpu` and `switches` are left out */
};

/* Both groups of `tail` have calls. */
struct split causes_split(const struct profile *profile, const struct tail *tail);

/* A split with the events of `whole` and no figures. The caller fills in `typical`, and then adds
 * each of the slow calls. */
struct split causes_split_for_part(const struct split *whole);
void causes_add_call(const struct profile *profile, struct split *split,
                     const struct tail_call *slow, size_t slow_calls);

/* The causes by falling part of the gap. */
void causes_rank(const struct split *split, struct cause ranked[CAUSE_KINDS]);

/* Whether this is more than a machine often adds to a call. A hypervisor's stall reads as time on
 * the CPU, but few are this long, and a run has few of those. */
bool causes_is_long_run(double ns, double typical_ns);

/* Whether the long runs hold much of the gap. A few of them are still not reported as a cause. */
bool causes_long_runs_matter(const struct split *split);
