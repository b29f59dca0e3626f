/* procfs: what /proc tells of the processes that may be writing recordings. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Field 22 of /proc/PID/stat. False when the process is gone, or dead with no thread left. */
bool procfs_start_time(int pid, uint64_t *start);

/* The pid that the process sees as its own, or 0. */
int procfs_inner_pid(int pid);

/* The process that has the thread `tid`, or 0. */
int procfs_thread_group(int tid);

struct procfs_process {
    int pid, parent;
    uint64_t start; /* as procfs_start_time gives it */
    char name[16];
};

/* Returns false as procfs_start_time does. */
bool procfs_read(int pid, struct procfs_process *process);

/* Every live process, oldest first. The caller frees the array. */
struct procfs_process *procfs_list(size_t *count);

/* Those of `processes` that descend from `pid`, breadth first. The caller frees the array. */
struct procfs_process *procfs_descendants(const struct procfs_process *processes, size_t count,
                                          int pid, size_t *found);

/* A variable of the environment that the process was started with, or NULL. The caller frees it. */
char *procfs_variable(int pid, const char *name);

/* An absolute path of the process's, as it leads to the same file from here: through /proc, if the
 * process is in a container. The caller frees it. */
char *procfs_reach(int pid, const char *path);

/* A part of a file that a process has mapped. */
struct procfs_map {
    uint64_t start, end, offset, inode;
    const char *path; /* as the process sees it, with " (deleted)" if it was */
};

/* Calls `visit` until that returns true. Returns 1 if it did, 0 if not, or a negative errno. */
int procfs_find_map(int pid, bool (*visit)(const struct procfs_map *map, void *context),
                    void *context);

/* Likewise, for executable memory. */
int procfs_find_code(int pid, bool (*visit)(const struct procfs_map *map, void *context),
                     void *context);
