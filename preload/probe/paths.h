/* paths: a thread's nodes and cells, made as calls first need them. The caller has claimed the
 * thread. Each function returns NULL when there is no room. */
#pragma once
#include "preload/modules/module.h"
#include "preload/probe/site.h"
#include "preload/probe/thread.h"

/* Past either, calls go to folded nodes, which know their caller but not the path to it. */
enum { PATHS_DEPTH_MAX = 128, PATHS_PER_THREAD_MAX = 1 << 15 };

/* What a thread keeps to itself about one function. */
struct account {
    struct site *site;
    struct hwp_cell *cell;
    uint32_t folded_open; /* its open calls that are in folded nodes */
    struct sampling {     /* see budget.h */
        uint32_t epoch, recursive_until;
        uint32_t weight, drawn_weight; /* for the next countdown, and of the present one */
        uint32_t measured, open;
        uint64_t calls;         /* in this epoch, as estimated */
        uint64_t passed_before; /* the open call began */
    } sampling;
};

/* Stands for a path that is not in the table, and trusts no caller. Such a call then leaves the
 * common path where calibration's calls do: leaving sooner would take from its caller's counts. */
extern const struct table_entry paths_unknown;

struct account *paths_account(struct thread *thread, struct site *site);

static inline struct account *account_of(const struct hwp_cell *cell)
{
    return (struct account *)cell->writer[1];
}

/* The path for a call from the top frame. It lasts until the next call of a function here. */
struct table_entry *paths_find(struct thread *thread, struct account *account);

/* Whether the function has an open call on this thread. */
bool paths_is_open(const struct thread *thread, const struct account *account);

/* Lets calls from this code take the common path. */
void paths_trust(struct table_entry *path, const struct code_range *caller);

/* Sends all of a function's calls off the common path. */
void paths_distrust(struct thread *thread, const struct site *site);

static inline bool paths_is_trusted(const struct table_entry *path, uintptr_t return_address)
{
    return code_range_has(path->callers[0], return_address) ||
           code_range_has(path->callers[1], return_address);
}
