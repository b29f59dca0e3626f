/* live_samples: samples running process trees into memory, for `top` and `serve`. It writes no
 * file. One thread at a time may use one. Several may sample the same processes. */
#pragma once
#include "analyzer/target/watch.h"

struct live_samples;

/* Begins to sample the watch's pids. Fails if any of them cannot be sampled. */
int live_samples_start(struct live_samples **live, const struct watch *watch, struct error *err);

/* Whether any process of the trees still runs. */
bool live_samples_run(struct live_samples *live);

/* What was sampled since the last call, in *window, and since the start, in *whole. Either may be
 * NULL. `threads` is as in profile_options. The caller frees the profiles. */
void live_samples_read(struct live_samples *live, const char *threads, struct profile **window,
                       struct profile **whole);

/* Ends the sampling, frees `live`, and returns all that was sampled. */
struct profile *live_samples_finish(struct live_samples *live);

void live_samples_free(struct live_samples *live); /* takes NULL */
