/* search: finds the tree's processes and threads in /proc.
 *
 * The kernel gives out ids in order and shows the last one, so a quick search reads only the tasks
 * that have started since the one before. A full search makes up for what that has missed. */
#pragma once
#include "analyzer/sample/tasks.h"

struct search {
    struct tasks *tasks;
    /* Each thread that is found is passed to it. It may be NULL. */
    void (*found)(void *context, struct thread *thread);
    void *context;
    uint64_t root_start;
    uint64_t began_ns;   /* by CLOCK_BOOTTIME */
    pid_t tracer;        /* a child of hwprof's that is no orphan, or 0 */
    bool has_begun;      /* what is found from now on has started while we sampled */
    bool adopts_orphans; /* hwprof is their subreaper */
    pid_t checked_id, latest_id;
};

void search_quickly(struct search *search);

/* Also ends the threads that are gone. Returns how many it has added. */
size_t search_fully(struct search *search);

/* Has orphans of the tree become hwprof's children. So they are still found, and Yama still lets
 * hwprof trace them. search_quickly reaps them. */
void search_adopt_orphans(struct search *search, bool adopts);
