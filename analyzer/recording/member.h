/* member: a recording's place in its run, from its header alone. */
#pragma once
#include "common/control/lineage.h"
#include "common/util/error.h"
#include "hwprof/format.h"

#include <limits.h>
#include <sys/stat.h>

struct run_member {
    struct hwp_header header;
    struct stat file;
    char lineage[LINEAGE_BYTES]; /* never empty: an older recording's has only its own process */
    char program[PATH_MAX];
};

/* Narrows a target. All zeros keeps everything. */
struct target_filter {
    bool no_children;
    const char *program; /* a name or a path, of which the last component counts */
};

/* For the recording that is open at `fd`; `path` is for messages. */
int member_read_at(struct run_member *member, int fd, const char *path, struct error *err);

/* Returns false for a file that is no recording, or cannot be read. */
bool member_read(struct run_member *member, const char *path);

/* Whether it is the recording of `root`, or of a descendant that the filter keeps. A root with
 * pid 0 stands for the first process of the recording's run. */
bool member_belongs(const struct run_member *member, struct process_id root,
                    const struct target_filter *filter);

static inline unsigned member_depth(const struct run_member *member)
{
    return member->header.flags >> HWP_HEADER_DEPTH_SHIFT;
}

/* A save holds many processes, of which its header says nothing. */
static inline bool header_is_save(const struct hwp_header *header)
{
    return header->flags & HWP_HEADER_COMPACT &&
           !(header->flags & (HWP_HEADER_FOLDED | HWP_HEADER_SAMPLED | HWP_HEADER_FINISHED));
}

static inline bool member_is_save(const struct run_member *member)
{
    return header_is_save(&member->header);
}

/* The folder of the run, given the recording's real path. The caller frees it. */
char *member_run_folder(const struct run_member *member, const char *path);
