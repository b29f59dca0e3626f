/* automatic: `record --auto`. While the run goes on, a thread reads its samples and its counts, and
 * changes its selection as stats/auto_choice.h decides. */
#pragma once
#include "analyzer/cmd/record/run_settings.h"
#include "analyzer/sample/sampler.h"

struct automatic;

/* The arguments must outlive it. */
__attribute__((returns_nonnull)) struct automatic *
automatic_open(const struct run_settings *settings, const struct target_filter *filter);
void automatic_close(struct automatic *automatic);

/* All of these take NULL, and then do nothing. */

/* Before any thread is started. `takes_back` is for a target that was measured already. */
int automatic_prepare(struct automatic *automatic, const char *pattern, bool takes_back,
                      struct error *err);

/* A failure here or later costs the measuring, and not the samples; the user is told. */
void automatic_start(struct automatic *automatic, struct sampler *sampler, uint64_t run_id);

/* Before the sampler is stopped. It may be called again. */
void automatic_end(struct automatic *automatic);

/* Tells the user the selectors for next time. */
void automatic_conclude(const struct automatic *automatic);
