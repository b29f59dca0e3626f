/* tail: a function's slowest 1% of calls and its typical calls, from one pass over the ring.
 *
 * `hwprof explain` asks why a function's slowest calls are slow. This folder answers in four
 * steps, and prints nothing:
 * - tail.c draws the two groups of calls, with each call's counters and measured callees.
 *   tail_parts.c adds all that lies below those.
 * - causes.c divides the gap between the groups' mean times among waiting, page faults,
 *   instructions and misses.
 * - gap_tree.c divides the gap among the measured functions, down to the leaves.
 *   usual_wait.c finds the lock or file of a leaf.
 * - origin.c looks for a callee, a caller or a thread in which the slow calls are concentrated.
 *   slow_value.c does so for the value of an argument.
 *
 * Calls are ranked by their own time: the elapsed time, less the time for which a runnable thread
 * was preempted. On a busy machine the slowest calls would otherwise be a random draw, and would
 * hide the calls that are slow for a reason. The same recording always gives the same answer. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/util/memory.h"

/* What one call spent in the measured functions that it called directly. */
struct callee_cost {
    const struct profile_function *function;
    uint64_t calls, time_ns;
};

/* What one call spent on one path of measured functions below it, with the path's callees. */
struct tail_part {
    const struct profile_node *node;
    const struct tail_part *next;
    uint64_t calls;
    uint32_t counted;  /* mask */
    uint64_t values[]; /* as in tail_call */
};

struct tail_call {
    const struct profile_node *node; /* NULL, as is `thread`, in one made from medians */
    const struct profile_thread *thread;
    struct callee_cost *callees;
    const struct tail_part *parts; /* a list, in no order */
    uint32_t callee_count;
    uint32_t counted;                              /* mask */
    bool preempted;                                /* as in profile_call */
    uint64_t start_ns, end_ns, wait_ns, goroutine; /* likewise */
    uint64_t rank;     /* the own time, or a count that stands in for it */
    uint64_t values[]; /* by event; values[PROFILE_TIME] is the own time */
};

struct group {
    struct tail_call **calls;
    size_t count;
};

enum { TAIL_LEAST_CALLS = 20 };

struct tail {
    const struct profile_function *function;
    uint64_t from_ns; /* calls that began earlier are left out */
    /* Slow calls are not the slowest 1%, but all of the slowest 10% that take half as long again as
     * a typical one, which may be none. One cause then does not crowd out another. */
    bool is_wide;

    /* The ring has too few of its calls. `slow` is then the slowest few of the whole run, `typical`
     * is the medians, and nothing is known of callees. */
    bool from_totals;
    uint64_t calls;       /* that the groups were drawn from */
    struct group slow;    /* slowest first; both groups are empty below TAIL_LEAST_CALLS */
    struct group typical; /* the middle half of the calls, or a random part of it */
    uint64_t preempted_calls, preempted_ns;
    struct arena arena; /* of the parts */
};

/* Fills in `count` tails that start with only their first three fields set. Free each, also on
 * failure. */
int tails_collect(const struct profile *profile, struct tail *tails, size_t count,
                  struct error *err);
void tail_free(struct tail *tail);

/* The same call among those that the function keeps with their arguments and waits, or NULL. */
const struct profile_call *tail_find_kept(const struct tail *tail, const struct tail_call *call);

/* Adds to the cost of that callee, or appends it. */
void tail_add_cost(struct callee_cost **costs, uint32_t *count, struct callee_cost more);

/* Whether a debugger or simulator stopped the program at every instruction. Times and switches are
 * then the tracer's, and calls are ranked by a hardware count. */
bool tail_is_stepped(const struct profile *profile);

/* The events that show preemption, each -1 if it was not counted. */
struct tail_events {
    int cpu, switches, run_queue;
};

struct tail_events tail_events_of(const struct profile *profile);

/* The part of a call's time in which it could have run, had the machine let it. */
uint64_t tail_lost_ns(const struct tail_events *events, const struct profile_call *call);

/* The first available event from that source, or -1. */
int tail_event_from(const struct profile *profile, enum hwp_source source);
