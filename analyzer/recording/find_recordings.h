/* paths: from what a user names (files, folders, nothing) to recording files. For a pid and its
 * descendants, see targets.h. */
#pragma once
#include "analyzer/recording/member.h"
#include "common/util/error.h"
#include "hwprof/format.h"

#include <stdbool.h>
#include <stddef.h>

/* The folder of a `hwprof record -r`, given its pid. */
#define PATHS_RUNS_FOLDER(pid) "hwprof." pid ".runs"

/* Starts as {0}. Each function appends. */
struct paths {
    char **items;
    size_t count;
    /* Recordings outside the target. A fork does not repeat what they say about the selectors. */
    char **ancestors;
    size_t ancestor_count;
    struct error doubt; /* has a code when a file that may be the target's could not be read */
};

/* A file as it is, or a folder's recordings in the order of their names: those that end in .hwp or
 * start as a recording does. A folder with none is -ENODATA. */
int paths_add(struct paths *paths, const char *path, struct error *err);

/* The recordings that lie `depth` folders below `folder`; there may be none. */
void paths_add_below(struct paths *paths, const char *folder, unsigned depth);

/* The files of the run that started last, among those in `folder` and the folders of runs that
 * `hwprof record` made there. */
int paths_add_newest_run(struct paths *paths, const char *folder, struct error *err);

/* The files of some runs in the folders that a glob matches; there may be none. */
void paths_add_runs(struct paths *paths, const char *folders, const uint64_t *run_ids,
                    size_t run_count);

/* If each of `files` is a recording, the other recordings of the first one's run. Returns the run's
 * folder, which the caller frees, or else NULL. */
char *paths_add_rest_of_run(struct paths *paths, char *const *files, size_t count);

/* The recording that a live process itself writes, also when it was deleted or lies in a container.
 * The error tells a pid that is gone, one that is another user's and one without the library. */
int paths_add_pid(struct paths *paths, int pid, struct error *err);

/* Whether it is a regular file that starts as a recording does, however damaged the rest is. */
bool paths_is_recording(const char *path);

void paths_free(struct paths *paths);
