/* watch: the pids, files and folders that `top` and `serve` read again and again.
 *
 * A folder and a pid's descendants are listed anew at each load, so processes may come and go. Any
 * thread may use a watch. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/recording/find_recordings.h"

struct watch {
    struct paths paths; /* files and folders */
    bool has_folder;    /* so more processes may come */
    struct target_filter filter;
    int *pids; /* those among the targets that were running, which live_samples.h can sample */
    size_t pid_count;
    bool has_unmeasured_pid;     /* so only sampling shows all that was asked for */
    struct watched_trees *trees; /* the pids that have recordings; private */
};

/* Each file has to be readable now, and each pid to run or to have a readable recording. A folder
 * may still be empty. A pid that has no recording cannot be mixed with files and folders. */
int watch_open(struct watch *watch, char *const *targets, size_t count,
               const struct target_filter *filter, struct error *err);

/* Sets `has_unmeasured_pid` if the targets are running processes that have only the finished
 * recordings of an earlier attach. */
void watch_note_detached(struct watch *watch);

/* Has later loads find the recordings of an attach to a pid that is not measured yet. Call it
 * before other threads use the watch. */
void watch_expect_attach(struct watch *watch);

/* All that is there now: files that went away or cannot be read are left out. */
int watch_load(const struct watch *watch, struct profile_options options, struct profile **profile,
               struct error *err);

/* The same, with totals only, as one profile for each process, however many files hold it.
 * The caller frees each, and the array. */
struct profile **watch_load_each(const struct watch *watch, size_t *count);

/* Appends the recordings that are there now. */
void watch_list(const struct watch *watch, struct paths *files);

/* Call it just before the first load of a window whose slowest calls will be shown. */
void watch_mark(const struct watch *watch);

/* Whether new processes could still appear, as of the last load. */
bool watch_may_grow(const struct watch *watch);

void watch_close(struct watch *watch);

/* How many of a profile's processes were running when it was loaded. */
size_t watch_count_live(const struct profile *profile);
