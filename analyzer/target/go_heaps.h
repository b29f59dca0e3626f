/* go_heaps: follows the heaps of the Go processes in a process tree; see go_heap.h.
 *
 * A thread looks for new processes, and reads each heap often enough to see its peak, within a
 * twentieth of a CPU. It finds a process that starts under the library before its runtime starts,
 * so that no block is missed, and the library then holds the process at its exit for a last
 * reading. Any thread may call these functions. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/recording/snapshot.h"

struct go_heaps;

struct go_heaps_options {
    struct target_filter filter;
    bool begins_now;  /* leaves out the allocations so far of the processes that run already */
    bool keeps_ended; /* else an ended process is forgotten */
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
};

/* Returns once the processes that run now have been read. `warn` is told of each Go process whose
 * heap cannot be. */
struct go_heaps *go_heaps_start(int pid, const struct go_heaps_options *options);

/* The same for a command's operand. NULL unless that is a pid whose tree has a Go process. */
struct go_heaps *go_heaps_of_target(const char *target, const struct go_heaps_options *options);

/* Whether hwprof had to switch the profile of any process on. */
bool go_heaps_were_off(struct go_heaps *heaps);

/* Reads them now, and appends a snapshot for each. One that still runs gets `running`. */
void go_heaps_read(struct go_heaps *heaps, enum process_state running, struct snapshots *list);

/* Reads them now, and replaces *profile by one that has them too. Takes NULL `heaps`. */
void go_heaps_add_to(struct go_heaps *heaps, struct profile **profile);

/* Restores the processes. Takes NULL. */
void go_heaps_stop(struct go_heaps *heaps);
