/* merge: builds a profile from snapshots. */
#pragma once
#include "analyzer/profile/store.h"

/* Takes over the snapshots, which are in snapshot_order. */
struct profile *merge_snapshots(struct snapshot **snapshots, size_t count, const char *threads);

/* As merge_snapshots, with instants that count from `origin_unix_ns`, or from the start of the
 * first process if that is earlier. */
struct profile *merge_from(uint64_t origin_unix_ns, struct snapshot **snapshots, size_t count,
                           const char *threads);

/* Another profile of the same snapshots, with the rows that `split` asks for; see by_value.h. */
struct profile *merge_split(const struct profile *whole, const struct split *split);

/* Replaces *profile, which must be no window, by one that has the snapshots of `more` too. */
void merge_more(struct profile **profile, const struct snapshots *more);

/* Whether `items`, as profile_options.threads, names it. A number below `thread_count` is an index.
 */
bool merge_thread_is_wanted(const char *items, const struct profile_thread *thread,
                            size_t thread_count);
