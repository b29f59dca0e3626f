/* instance_totals: what the life of an instance adds to the recording; see hwp_async_node. The
 * caller has claimed the thread, and no other thread is using the instance. All that happens here
 * happens at the thread's last reading. */
#pragma once
#include "preload/probe/instances.h"
#include "preload/recording/call.h"

struct walk_origin;

/* Counts instances that begin at a node of this thread. A `change` of -1 takes one back. */
void instance_totals_count(const struct thread *thread, struct hwp_node *node, int change);

/* Makes a new record that of an instance which began at `start_ticks`. */
void instance_totals_open(const struct thread *thread, struct instance *instance, struct site *site,
                          uint64_t start_ticks);

/* Adds an ended poll to its node, and to the instance unless that is NULL. */
void instance_totals_add_poll(const struct thread *thread, struct instance *instance,
                              const struct call *poll);

/* The instance waits from now on, at the place of its latest poll. */
void instance_totals_suspend(const struct thread *thread, struct instance *instance);

/* Its wait has ended. Without `is_known`, it ended at some time before now, and is left out. */
void instance_totals_resume(const struct thread *thread, struct instance *instance, bool is_known);

/* Records a whole call at a place of this thread. `origin` may be NULL. */
void instance_totals_record(const struct poll_place *place, struct call *call,
                            const struct walk_origin *origin);

/* Records an instance that is in no list and does not wait, and frees it. */
void instance_totals_end(struct thread *thread, struct instance *instance,
                         const struct walk_origin *origin);
