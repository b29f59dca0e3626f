/* goroutines: sets a process's calls of Go functions apart from its threads.
 *
 * Such a call is recorded on the thread where it ended, and its callees may be on any other. So a
 * thread's Go nodes mean nothing alone: self would hold the callees that ended elsewhere. They are
 * added up into one thread that stands for all goroutines, and the real threads keep the rest. */
#pragma once
#include "analyzer/profile/store.h"

struct goroutines {
    struct snapshot_thread *threads; /* the snapshot's without their Go calls, and then the sum */
    size_t thread_count;
    uint32_t **sum_nodes; /* by thread and node: the index of its node in the sum */
    struct snapshot *sum;
};

/* NULL if the snapshot has no Go node. It must outlive the result. */
struct goroutines *goroutines_split(const struct snapshot *snapshot);

static inline bool goroutines_is_sum(const struct goroutines *goroutines,
                                     const struct snapshot_thread *thread)
{
    return goroutines && thread == &goroutines->threads[goroutines->thread_count - 1];
}

/* Once the sum is merged: marks its functions, and places the nodes that the ring refers to. */
void goroutines_place(const struct thread_merge *merge);

void goroutines_free(struct goroutines *goroutines);
