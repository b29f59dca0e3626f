/* by_value: a profile with a row for each value of an argument, in the place of each function.
 *
 * The library counts each ended call a second time under each of its values, as if those were
 * functions; see HWP_FUNCTION_VALUE. An ordinary profile leaves those out. This one is merged from
 * the same snapshots, and leaves out all else. So every report can show it.
 *
 * A value's row knows neither callers nor callees, and has no call that is open or was only
 * counted. Its marks and the profile's warnings say where that matters. */
#pragma once
#include "analyzer/profile/store.h"

/* Each function that has the argument `spec` gets at most `most_rows` rows, for its values with the
 * most time, and one for all others. Fails with the arguments that there are. The caller frees
 * *result before `whole`. */
int profile_by(const struct profile *whole, const char *spec, size_t most_rows,
               struct profile **result, struct error *err);

/* ---- For the merge ---- */

/* The thread with no figures but those that the profile is to show. */
struct snapshot_thread by_value_filter(struct profile_store *store, const struct input *input,
                                       const struct snapshot_thread *thread);

/* The value under which the profile shows a function of a snapshot. `split` may be NULL. */
struct value by_value_of(const struct split *split, const struct snapshot_function *function);
