/* tail: a function's slowest 1% of calls and its typical calls, from one pass over the ring.
 *
 * `hwprof explain` asks why a function's slowest calls are slow. This folder answers in three
 * steps, and prints nothing:
 * - tail.c draws the two groups of calls, with each call's counters and measured callees.
 * - causes.c divides the gap between the groups' mean times among waiting, page faults,
 *   instructions and misses.
 * - origin.c looks for a callee, a caller or a thread in which the slow calls are concentrated.
 *
 * Calls are ranked by their own time: the elapsed time, less the time for which a runnable thread
 * was preempted. On a busy machine the slowest calls would otherwise be a random draw, and would
 * hide the calls that are slow for a reason. The same recording always gives the same answer. */
#pragma once
#include "analyzer/profile/profile.h"

/* What one call spent in the measured functions that it called directly. */
struct callee_cost {
    const struct profile_function *function;
    uint64_t calls, time_ns;
};

struct tail_call {
    const struct profile_node *node; /* NULL, as is `thread`, in one made from medians */
    const struct profile_thread *thread;
    struct callee_cost *callees;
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
    uint64_t calls;       /* that the groups were drawn from */
    struct group slow;    /* slowest first; both groups are empty below TAIL_LEAST_CALLS */
    struct group typical; /* the middle half of the calls, or a random part of it */
    /* The ring has too few of its calls. `slow` is then the slowest few of the whole run, `typical`
     * is the medians, and nothing is known of callees. */
    bool from_totals;
    uint64_t preempted_calls, preempted_ns;
};

/* Fills in `count` tails that start with only their `function` set. Free each, also on failure. */
int tails_collect(const struct profile *profile, struct tail *tails, size_t count,
                  struct error *err);
void tail_free(struct tail *tail);

/* Adds to the cost of that callee, or appends it. */
void tail_add_cost(struct callee_cost **costs, uint32_t *count, struct callee_cost more);

/* Whether a debugger or simulator stopped the program at every instruction. Times and switches are
 * then the tracer's, and calls are ranked by a hardware count. */
bool tail_is_stepped(const struct profile *profile);

/* The first available event from that source, or -1. */
int tail_event_from(const struct profile *profile, enum hwp_source source);
