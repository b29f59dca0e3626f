/* sample_merge: the steps that build a profile's samples. */
#pragma once
#include "analyzer/profile/merge.h"
#include "analyzer/profile/samples.h"

/* Sets profile->samples from store->sampled, once the profile's functions are known. */
void sample_merge(struct profile *profile);
void sample_merge_free(const struct samples *samples); /* takes NULL */

/* sample_idle.c: marks the stacks that are waits for work, and takes them out of SAMPLED_WAITING.
 */
void sample_idle_mark(struct samples *samples);

/* sample_sums.c: adds the stacks up by thread, function and path, and sorts the functions. */
void sample_sums_finish(struct profile *profile, struct samples *samples);
