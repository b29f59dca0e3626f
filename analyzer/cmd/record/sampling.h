/* sampling: the stack samples of one run of `record`, from the sampler to the recording.
 *
 * They are written every few seconds, so that a killed hwprof loses little. Where functions are
 * measured too, that file has ".samples" in its name, and at the end joins the root's recording. */
#pragma once
#include "analyzer/cmd/record/automatic.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/sample/sampler.h"
#include "analyzer/target/launch.h"
#include "analyzer/util/background.h"

struct sampling {
    /* The caller sets these once, for all runs. `options.hz` is 0 if nothing is to be sampled. */
    struct sampler_options options;
    const char *pattern, *program;
    bool is_alone;    /* the library is not used */
    bool is_optional; /* the user has not asked for it, so the run goes on if it cannot start */
    struct automatic *automatic; /* NULL without --auto */
    /* Selectors that start the sampling, if a program that the command runs has one inlined. */
    const char *awaited;
    char *inlined; /* as inlined_names_find gives them; the caller's to free */

    struct sampler *sampler; /* NULL between runs */
    struct wrapped *watch;   /* for `awaited`; it has the members here until it has ended */
    int pid;
    uint64_t run_id;
    char *path;
    struct background saver;
};

/* Each of these does nothing if nothing is to be sampled, or is being sampled. */
int sampling_start(struct sampling *sampling, int pid, uint64_t run_id, struct error *err);

/* Sets the hooks of `launch`, so that its command is sampled from start to end. */
void sampling_follow(struct sampling *sampling, struct launch *launch);

/* Ends the sampling at once. sampling_finish can take long, as it reads DWARF. */
void sampling_end(struct sampling *sampling);

/* Writes the samples: into the save at `window`, if that is not NULL. Returns false after saying
 * why they are lost. */
bool sampling_finish(struct sampling *sampling, const char *window);
