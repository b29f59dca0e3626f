/* snapshot: a checked copy of one recording's totals, at one moment.
 *
 * It is still in the file's own terms: ticks, buckets, and events as its header numbers them. It
 * never changes, and is counted by reference since profiles and their windows share it. */
#pragma once
#include "analyzer/recording/bin.h"
#include "analyzer/recording/parts.h"
#include "analyzer/recording/process_state.h"
#include "analyzer/recording/value.h"
#include "analyzer/util/memory.h"
#include "common/util/error.h"
#include "hwprof/format_calls.h"
#include "hwprof/format_waits.h"

#include <stdbool.h>

struct snapshot_module {
    size_t index;
    const char *path, *build_id;
    uint64_t load_bias, start, end, load_ticks;
};

/* A list of spans of ticks or addresses, oldest first. */
struct snapshot_span {
    const struct snapshot_span *next;
    uint64_t start, end;
};

struct snapshot_function {
    size_t index;
    hwp_ref ref;
    const struct snapshot_module *module; /* or NULL */
    const char *name, *symbol, *reason;
    uint32_t flags, size, skip_index;
    uint64_t file_vaddr, unattributed_calls;
    /* When it was patched; NULL for all along. One that still lasts ends at UINT64_MAX. */
    const struct snapshot_span *intervals;
    const struct snapshot_span *ranges; /* of its code, besides `size` bytes at `file_vaddr` */
    /* With HWP_FUNCTION_VALUE; its name, symbol and address are then those of the whole function.
     */
    const char *spec;
    struct value value;
};

static inline const char *snapshot_function_name(const struct snapshot_function *function)
{
    return *function->name ? function->name : function->symbol;
}

struct snapshot_histogram {
    uint64_t min, max; /* to be trusted only where they fall in the outer buckets */
    struct bin *bins;  /* each `value` is a hwp_bucket */
    size_t bin_count;
};

/* What the calls that the budget skipped cost, by the samples taken among them. */
struct snapshot_estimate {
    double weight, samples;
    double sum[HWP_MAX_EVENTS], square[HWP_MAX_EVENTS];
};

struct snapshot_stats_event {
    uint64_t partial; /* ended calls */
    struct snapshot_histogram ended;
};

/* In these three, `ref` comes first and names the object in every snapshot of its process. */
struct snapshot_stats {
    hwp_ref ref;
    const struct snapshot_function *function;
    uint64_t unmeasured, skipped;
    const struct snapshot_estimate *estimate; /* or NULL */
    struct snapshot_stats_event *by_event;
};

/* Beside hwp_node_flags. */
enum {
    /* Its calls are instances, which may begin, wait and end at different nodes. `total` is that of
     * its polls, and `ended_total` that of the instances that ended here. */
    SNAPSHOT_NODE_ASYNC = 1 << 16,
    SNAPSHOT_NODE_MAY_BE_GONE = 1 << 17, /* an open call may have been dropped unseen */
};

struct snapshot_node {
    hwp_ref ref;
    uint32_t flags;
    uint32_t open_missing; /* mask of events that the open call lacks in part */
    uint32_t open_stale;   /* mask of events that the open call lacks since their last reading */
    uint32_t open_early;   /* in a window: mask of events whose first reading is from before it */
    uint32_t stats;        /* index in the thread's stats */
    uint32_t parent;       /* index of an earlier node, or SNAPSHOT_NONE */
    uint32_t caller;       /* for a folded node: index of its caller's stats, or SNAPSHOT_NONE */
    uint64_t calls, open, ended, unwound;
    uint64_t resumed;              /* ended calls that went on unmeasured, as on another thread */
    uint64_t *total, *ended_total; /* by event: with and without the open call */
    uint64_t *open_partial; /* in a sum, else NULL; by event: the open calls that lack it in part */
    uint64_t polls, wait, self_wait; /* with SNAPSHOT_NODE_ASYNC; see hwp_waits */
};

/* No code has this address. It stands for the rest of a stack that is HWP_STACK_CUT_SHORT. */
#define SNAPSHOT_UNKNOWN_CALLERS (UINT64_MAX - 1)

struct snapshot_stack {
    hwp_ref ref;
    uint32_t node;    /* in a thread's stacks: an index of its nodes */
    hwp_ref node_ref; /* in a sample: the `ref` of the node that was open, or 0 */
    uint32_t depth, weight;
    enum hwp_stack_kind kind;
    uint32_t flags, tid;
    int32_t detail;
    uint64_t calls, first_ticks;
    uint64_t *totals; /* by event */
    const uint64_t *addresses;
};

#define SNAPSHOT_NONE UINT32_MAX

struct snapshot_argument {
    const char *spec;
    struct value value;
};

/* See hwp_callee. */
struct snapshot_callee {
    const struct snapshot_function *function;
    uint32_t parent; /* index of an earlier one, or SNAPSHOT_NONE */
    uint32_t missing;
    uint64_t calls;
    uint64_t *values; /* by event */
};

/* As hwp_wait. */
struct snapshot_wait {
    uint32_t kind, flags, depth;
    uint32_t node; /* an index, or SNAPSHOT_NONE */
    int32_t system_call;
    uint64_t ticks, count, lock;
    const char *file;
    uint64_t stack[HWP_WAIT_DEPTH];
};

struct snapshot_call {
    uint32_t node, stack; /* indexes; there may be no stack */
    uint32_t flags, missing;
    uint64_t end_ticks, elapsed_ticks;
    const uint64_t *values; /* by event */
    uint32_t pid, tid;      /* which a sum's thread does not have; 0 if they are not known */
    uint64_t goroutine;     /* Go's id, or 0 */
    uint32_t details_flags;
    struct snapshot_argument *arguments;
    struct snapshot_callee *callees;
    size_t argument_count, callee_count;
    struct snapshot_wait *waits;
    size_t wait_count;
};

struct snapshot_thread {
    hwp_ref ref;
    uint32_t tid, lives;
    bool ended;
    const char *name;
    uint64_t first_ticks, last_ticks;
    uint64_t read_ticks;           /* the oldest reading behind the cost of its open calls */
    struct snapshot_stats *stats;  /* by ref */
    struct snapshot_node *nodes;   /* oldest first */
    struct snapshot_stack *stacks; /* by ref */
    struct snapshot_call *slowest;
    size_t stats_count, node_count, stack_count, slowest_count;
};

struct snapshot_note {
    enum hwp_note_kind kind;
    const char *subject, *text;
};

/* Names a process, or with a `pid` of 0 a sum of processes, in every snapshot of it. */
struct snapshot_id {
    uint64_t start_unix_ns;
    uint32_t pid;
};

/* What was added to a sum. */
struct snapshot_member {
    struct snapshot_id id;
    uint32_t generation;
    uint32_t name_hash; /* of its file; see sum_name_hash */
};

/* What a snapshot has if it is the sum of several processes; see sum.h. */
struct snapshot_sum {
    uint64_t processes; /* 0 in the snapshot of one process */
    struct snapshot_id id;
    struct snapshot_member *members; /* the latest, oldest first */
    size_t member_count;
    uint64_t forgotten; /* earlier members */
};

/* A chunk of a ring. */
struct ring_chunk {
    uint64_t offset;       /* in the file */
    uint32_t stored_bytes; /* in a compact recording, where it is deflated; else 0 */
    uint16_t bytes, calls; /* when it was listed */
    uint64_t sequence;
};

struct snapshot {
    struct hwp_header header; /* in the present layout, whatever its `version` */
    const char *path, *program, *command, *host, *selectors, *lineage;
    enum process_state state;
    struct {
        const char *name, *reason, *remedy, *method;
    } events[HWP_MAX_EVENTS];
    uint64_t from_ticks, to_ticks, active_ticks; /* what it covers; the last is less pauses */
    uint64_t read_ticks;                         /* when the reading began, if it is live */
    bool is_window;
    bool
        is_for_notes; /* a reset has dropped it, or it is an ancestor's: its figures do not count */

    struct snapshot_module **modules;
    struct snapshot_function **functions; /* called, named exactly, or patched for a time */
    struct snapshot_thread *threads;      /* by ref */
    struct snapshot_note *notes;          /* oldest first */
    struct snapshot_stack *samples;       /* by ref: stacks that need no measured call */
    struct snapshot_heap *heap;           /* see snapshot_heap.h; NULL unless it was sampled */
    size_t module_count, function_count, thread_count, note_count, sample_count;
    uint64_t ring_records, ring_overwritten;

    /* The stack samples of a process tree; see sample_file.h. A snapshot that has them has no other
     * figures. NULL in any other, and in a window. */
    struct sample_set *sampled;

    struct snapshot_sum sum;
    bool is_compact;           /* it comes from a compact recording, or is a sum */
    uint64_t save_id;          /* shared by the snapshots of one `hwprof save`; else 0 */
    struct ring_chunk *chunks; /* if `is_compact`: its ring, oldest first */
    size_t chunk_count;

    struct arena arena;
    struct snapshot *base; /* that a window shares data with */
    unsigned references;
};

/* Starts as {0}, and holds a reference to each item. */
struct snapshots {
    struct snapshot **items;
    size_t count;
};

/* Appends a snapshot for each process or sum in the file, or none on failure. `parts` is a mask of
 * recording_part. */
int snapshots_read(struct snapshots *list, const char *path, unsigned parts, struct error *err);

/* The same with all parts, for a file that no process writes any longer. It needs no /proc. */
int snapshots_read_ended(struct snapshots *list, int fd, const char *path, struct error *err);

void snapshots_free(struct snapshots *list);

/* What `later` has that `earlier`, of the same process and generation, has not. */
struct snapshot *snapshot_subtract(struct snapshot *later, const struct snapshot *earlier);

/* 0 for one process, else by their start. */
int snapshot_order(const struct hwp_header *a, const struct hwp_header *b);

struct snapshot_id snapshot_id(const struct snapshot *snapshot);

static inline int snapshot_id_order(struct snapshot_id a, struct snapshot_id b)
{
    return ORDER(a.start_unix_ns, b.start_unix_ns) ?: ORDER(a.pid, b.pid);
}

/* What makes one run to a comparison: a save, or else the process's own run. */
static inline uint64_t snapshot_run(const struct snapshot *snapshot)
{
    return snapshot->save_id ?: snapshot->header.run_id;
}

/* How often the process was reset. A sum never is. */
uint32_t snapshot_generation(const struct snapshot *snapshot);

/* Of the modules that have held a return address, the last that was loaded by `ticks`; or NULL. */
const struct snapshot_module *snapshot_module_at(const struct snapshot *snapshot, uint64_t address,
                                                 uint64_t ticks);

/* Whether its calls are counted in another node too; see HWP_FUNCTION_VALUE. */
static inline bool snapshot_is_of_value(const struct snapshot_thread *thread,
                                        const struct snapshot_node *node)
{
    return node->stats < thread->stats_count && thread->stats[node->stats].function->spec;
}

/* How many of a node's open calls lack event `e` in part. */
static inline uint64_t snapshot_open_partial(const struct snapshot_node *node, size_t e)
{
    return node->open_partial ? node->open_partial[e] : node->open && node->open_missing >> e & 1;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* Compares objects that start with their hwp_ref, for qsort and bsearch. */
int snapshot_by_ref(const void *a, const void *b);

/* Searches an array that is sorted by ref. */
#define SNAPSHOT_FIND(array, count, wanted)                                                        \
    ((count) ? (__typeof__(array))bsearch(&(hwp_ref){wanted}, (array), (count), sizeof *(array),   \
                                          snapshot_by_ref)                                         \
             : NULL)
