/* daemons: the processes of a run that go on after its command has ended, as nginx's and pg_ctl's
 * do. */
#pragma once
#include "analyzer/recording/process_run.h"
#include "analyzer/sample/sampler.h"

/* Waits until they have ended. Returns false if hwprof is told to stop first, which leaves them
 * running. They are those of `sampler`, unless that is NULL. */
bool daemons_wait(uint64_t run_id, struct sampler *sampler);

/* Tells the user that their sampling ends here, if there are any. */
void daemons_announce_unsampled(struct sampler *sampler);

/* Tells the user of them, and how to read their figures. Returns whether there are any. */
bool daemons_announce(struct run_set runs, bool has_waited);
