/* subject: the processes that `hwprof why` examines: their figures, their samples, their selection.
 *
 * A target that was measured already keeps its recording, its settings and its figures. Any other
 * records into files of its own, which last only until the answer's round is saved. All changes go
 * through a changer, which takes them back even if hwprof is killed. One thread at a time. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/sample/sampler.h"
#include "analyzer/target/changer.h"

struct subject {
    /* The caller sets these. */
    int pid; /* 0 for a command, until it has started */
    uint64_t run_id;
    struct target_filter filter;
    const char *const *environment;
    const char *pattern; /* of its own files */

    bool was_measured;
    uint64_t start; /* of `pid` */
    struct changer changer;
    struct sampler *sampler; /* NULL where sampling is not possible */
    bool is_paused, is_restored;
};

/* Before any thread is started. */
int subject_open(struct subject *subject, struct error *err);

/* Once `pid` is set. Without samples the search goes on, and the user is told. */
void subject_start_sampling(struct subject *subject, bool awaits_exec);

/* Either list may be NULL. */
int subject_change(struct subject *subject, const char *dropped, const char *added,
                   struct error *err);

/* A target that was measured already is never paused, which would leave a hole in its figures. */
void subject_pause(struct subject *subject);
void subject_resume(struct subject *subject);

/* Has the threads keep their slowest calls from now on, for the window that begins. */
void subject_mark(const struct subject *subject);

int subject_load(const struct subject *subject, struct profile **profile, struct error *err);

/* NULL without a sampler. The caller frees it. */
struct profile *subject_load_samples(const struct subject *subject);

bool subject_runs(const struct subject *subject);

/* Takes the changes back, and sets `is_restored`. It may be called again. */
void subject_restore(struct subject *subject);

/* Deletes its own files, unless they are to be kept. */
void subject_close(struct subject *subject, bool keeps_files);
