/* auto_choice: which functions `record --auto` measures.
 *
 * Samples say which functions carry the time, but not how often they are called. So the choice goes
 * in rounds. The functions with the most time since the last round are put on trial. Their calls
 * are then counted for a moment, and the shortest are dropped until the probes fit the allowance,
 * as are any that take little longer than a probe. Rounds go on as long as the program does, since
 * a server's start-up is not its work.
 *
 * A function that only passes its time on to one other is left out, unless that one was dropped. */
#pragma once
#include "analyzer/profile/profile.h"

enum { AUTO_ALLOWANCE_PERCENT = 5 }; /* of the program's CPU time, for all probes together */

struct auto_choice;

__attribute__((returns_nonnull)) struct auto_choice *auto_choice_open(void);
void auto_choice_close(struct auto_choice *choice);

/* Each result is a list of selectors that the caller frees, or NULL for none. `samples` and
 * `measured` are of the whole run so far. */

/* The functions to put on trial. It waits for more samples when too few are new. */
char *auto_choice_propose(struct auto_choice *choice, const struct samples *samples);

/* The functions to restore, by their calls since the last review. */
char *auto_choice_review(struct auto_choice *choice, const struct samples *samples,
                         const struct profile *measured);

/* What to measure next time: the functions that matter to the whole run, and that a review has
 * seen called and has kept. Only if there is no such function are the samples enough, and
 * *are_weighed is then false. */
char *auto_choice_result(struct auto_choice *choice, const struct samples *samples,
                         bool *are_weighed);

/* How many were dropped. */
size_t auto_choice_dropped(const struct auto_choice *choice);
