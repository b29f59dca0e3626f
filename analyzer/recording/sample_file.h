/* sample_file: stack samples as a recording.
 *
 * A set is held by a snapshot of its own, which stands for the root of the sampled tree and has no
 * other figures. That snapshot is the first in a compact recording with HWP_HEADER_SAMPLED. Where
 * functions were measured too, the root's own snapshot follows it, so that one file has both. */
#pragma once
#include "analyzer/recording/member.h"
#include "analyzer/recording/sample_set.h"
#include "analyzer/recording/snapshot.h"

/* What a recording says besides the set. */
struct sample_label {
    uint64_t run_id;
    /* Of the root: PROCESS_EXITED, or PROCESS_DETACHED if it runs on. While the sampling goes on,
     * PROCESS_KILLED, which is how a copy of a live recording reads. */
    enum process_state state;
    bool attached;
    unsigned folder_depth; /* how many folders lie between the run's folder and the file */
};

/* A copy that does not refer to `set`, which no other thread may use meanwhile. The caller releases
 * it. */
struct snapshot *sample_file_snapshot(struct sample_set *set, const struct sample_label *label);

/* Replaces the file at `path` with that snapshot, in one step. A file that exists keeps its mode.
 */
int sample_file_write(const char *path, struct snapshot *samples, struct error *err);

/* The same, but keeps what the finished recording or the save at `path` holds. It fails with -EBUSY
 * if a process still writes that. */
int sample_file_add(const char *path, struct snapshot *samples, struct error *err);

/* Keeps only the samples of the processes for which `is_kept`, which is by process. Returns whether
 * there is any such process. */
bool sample_file_keep(struct snapshot *samples, const bool *is_kept);

/* Takes the samples of the processes that the filter leaves out from a snapshot that was just read.
 * Returns whether the filter keeps any process. */
bool sample_file_narrow(struct snapshot *samples, const struct target_filter *filter);
