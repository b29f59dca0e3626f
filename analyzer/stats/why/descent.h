/* descent: which functions `hwprof why` measures next.
 *
 * The functions on the paths to the causes stay. Added to them are, in this order:
 * - the direct callees of each cause's function, and the callees of those, some levels ahead;
 * - the functions in the stacks of waits and of samples, which finds calls through pointers;
 * - functions that may lie between two on a path;
 * - if that gives nothing new, guesses at what a cause's function calls through pointers. A blocked
 *   goroutine is in no sample, and a short, rare call may not be.
 * Functions that were called and hold none of the gap are dropped. Those that were never called
 * cost nothing, and stay. A function that cannot be measured, or not cheaply, is seen through. */
#pragma once
#include "analyzer/profile/samples.h"
#include "analyzer/stats/why/finding.h"

struct descent;

/* Lists of selectors, or NULL for none. The caller frees them. */
struct descent_step {
    char *added, *dropped;
    size_t added_count, dropped_count;
};

/* `pid` is a process of the target, whose files it reads. */
__attribute__((returns_nonnull)) struct descent *descent_open(int pid);
void descent_close(struct descent *descent);

/* With nothing `added`, the causes are as deep as they can be found. `samples` may be NULL. A
 * change costs too, so nothing is dropped for the sake of fewer than `cheap_calls` calls in the
 * round. */
struct descent_step descent_next(struct descent *descent, const struct finding *finding,
                                 const struct samples *samples, double cheap_calls);

/* Drops the functions with the most calls, until the rest made at most `most_calls` in the round.
 * One that is called about as seldom as the explained function is never dropped. */
struct descent_step descent_shed(struct descent *descent, const struct finding *finding,
                                 double most_calls);

/* The selectors of all that was added and not dropped, or NULL. The caller frees it. */
char *descent_selection(const struct descent *descent);

/* The names of the direct callees of `function` that descent_shed dropped, or NULL. The caller
 * frees it. */
char *descent_shed_callees(struct descent *descent, const struct profile_function *function);
