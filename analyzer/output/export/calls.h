/* calls: the single calls that a trace or a timeline shows, in memory that the ring's size does not
 * decide. Past the limit the longest are kept, so a call that is kept has its callers too. */
#pragma once
#include "analyzer/output/export/scope.h"

struct kept_call {
    const struct profile_thread *thread;
    const struct profile_node *node;
    uint64_t goroutine; /* as in profile_call */
    uint64_t start_ns, end_ns;
    uint32_t counted; /* mask */
    bool unwound, open;
    bool cut;               /* it ended later than `end_ns`; `values` are whole all the same */
    const uint64_t *values; /* by event */
};

/* A track is a thread, or one goroutine. */
static inline bool calls_share_track(const struct kept_call *a, const struct kept_call *b)
{
    return a->thread == b->thread && a->goroutine == b->goroutine;
}

struct calls {
    struct kept_call **items; /* by track, then by start; a caller before its callee */
    size_t count;
    uint64_t found;    /* in the range, kept or not */
    uint64_t least_ns; /* when some were left out, none of those was longer than this */
    char *storage;     /* private */
};

/* The result borrows the values of `call`. */
struct kept_call calls_view(const struct profile_call *call);

/* `usual_limit` applies unless the options give one. On failure there is nothing to free. */
int calls_collect(struct calls *calls, const struct scope *scope, size_t usual_limit,
                  struct error *err);
void calls_free(struct calls *calls);

/* Sentences on the calls that are missing, and what to do about it; NULL when there are none
 * missing. The caller frees it. */
char *calls_missing(const struct calls *calls, const struct scope *scope);
