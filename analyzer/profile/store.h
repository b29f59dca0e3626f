/* store: what a profile keeps behind its public face, and the steps that build it from snapshots.
 */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/recording/snapshot.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

/* The profile node that one thread's node was merged into. */
struct placed_node {
    hwp_ref ref;
    const struct profile_thread *thread;
    struct profile_node *node;
};

/* One snapshot, and how its terms translate to the profile's. */
struct input {
    struct snapshot *snapshot;
    struct profile_process *process;
    uint64_t origin_ns; /* its start_ticks, in the profile's time */
    struct amount_scale ns_per_tick;
    struct input_event {
        size_t file, profile; /* its index on each side */
        bool in_ticks;
    } events[HWP_MAX_EVENTS]; /* those that it counted */
    size_t event_count;
    struct profile_module **modules;     /* by snapshot_module.index */
    struct profile_function **functions; /* by snapshot_function.index, as they are needed */
    struct placed_node *nodes;           /* by ref, once the profile is built */
    size_t node_count;
    struct goroutines *goroutines; /* NULL unless it has calls of Go functions */
};

/* When a profile's files began to be read. A window needs this because a folder may hold no running
 * process whose clock could give the window's length. */
struct load_time {
    uint64_t unix_ns, monotonic_ns;
};

struct profile_store {
    struct arena arena;
    struct input *inputs;        /* by process index */
    struct snapshot **for_notes; /* the snapshots that are no process of the profile */
    size_t for_notes_count;
    /* Those with stack samples. They are inputs too where nothing was measured. */
    struct snapshots sampled;
    struct heap *heap; /* NULL until profile_heap builds it */
    char *threads;     /* as in profile_options */
    bool thread_matched;
    const struct split *split; /* while profile_by builds it; see by_value.h */
    struct load_time load_time;
    profile_progress *progress; /* as in profile_options */
    const char *shortfall;      /* see window.h */
    /* The rest serves only while the profile is built. */
    struct arena scratch;
    struct catalog_entry *modules, *functions;
    /* Mask of the events that a process with a measured call asked for. */
    uint32_t tried_events;
    uint32_t counted_events; /* mask of the events whose user and kernel modes are known */
    struct tree_entry *paths;
    struct row_part {
        struct profile_function *function;
        struct profile_thread_row thread_row; /* with no thread for unattributed calls */
    } * parts;
    struct slow_part *slow_parts;
    size_t part_count, slow_part_count;
};

/* One thread as it is merged. */
struct thread_merge {
    struct profile *profile;
    struct input *input;
    const struct snapshot_thread *from;
    const struct profile_thread *thread;
    struct profile_node **nodes; /* by index in `from`; NULL for one that has nothing to show */
};

static inline void progress_report(profile_progress *progress, const char *label, uint64_t done,
                                   uint64_t total)
{
    if (progress)
        progress(label, done, total);
}

static inline uint64_t input_ns(const struct input *input, uint64_t ticks)
{
    return amount_scaled(ticks, input->ns_per_tick);
}

static inline uint64_t input_instant(const struct input *input, uint64_t ticks)
{
    return amount_sum(input->origin_ns,
                      input_ns(input, amount_less(ticks, input->snapshot->header.start_ticks)));
}

static inline uint64_t input_value(const struct input *input, const struct input_event *event,
                                   uint64_t value)
{
    return event->in_ticks ? input_ns(input, value) : value;
}

/* Translates a call's values. Returns the mask of those that are whole. */
static inline uint32_t input_values(const struct input *input, const uint64_t *from,
                                    uint32_t missing, uint64_t *to)
{
    uint32_t whole = 0;
    for (const struct input_event *event = input->events;
         event < END_OF(input->events, input->event_count); event++) {
        to[event->profile] = input_value(input, event, from[event->file]);
        whole |= (~missing >> event->file & 1) << event->profile;
    }
    return whole;
}

/* catalog.c: one entry for what several processes have in common. */
void catalog_events(struct profile *profile, struct input *input);
void catalog_modules(struct profile *profile, struct input *input);
struct profile_function *catalog_function(struct profile *profile, struct input *input,
                                          const struct snapshot_function *from);
void catalog_finish(struct profile *profile);

/* optimised.c: caveats, and the functions that have no row of their own. After notes_merge. */
void optimised_mark(struct profile *profile);

/* costs.c: adds a thread's figures to `parts` and to the tree. */
void costs_merge(struct thread_merge *merge);

/* rows.c: sums `parts` into each function's row and thread rows. */
void rows_finish(struct profile *profile);

/* tree.c */
struct profile_node *tree_node(struct profile *profile, const struct profile_node *parent,
                               const struct profile_function *function, uint32_t flags);
void tree_finish(struct profile *profile);

/* single_calls.c: native stacks, slowest calls and open calls. */
void single_calls_merge(const struct thread_merge *merge);
void single_calls_finish(struct profile *profile);

/* measured_time.c: `active_ns` and each function's `measured_for`. After notes_merge. */
void measured_time_finish(struct profile *profile);

/* notes.c: `skipped` and `warnings`. */
void notes_merge(struct profile *profile);
/* Corrects the reason of each selector that matched only in a file of the run beside `files`. */
void notes_consult_rest_of_run(struct profile *profile, char *const *files, size_t count);
void notes_warn(struct profile *profile, const char *sentence);
