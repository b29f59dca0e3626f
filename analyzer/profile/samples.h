/* samples: a profile's stack samples, by source function. Every view of samples reads this.
 *
 * An inlined function is a function like any other here, with frames of its own. All figures are
 * estimates: show each with its margin, or marked "~". Time on and off the CPU is never added up in
 * one figure. Arrays "by measure" are indexed by enum sampled_measure. Strings are as in profile.h,
 * and everything lives as long as the profile. */
#pragma once
#include "analyzer/recording/sample_set.h"

enum sampled_measure {
    SAMPLED_CPU,     /* ns on a CPU */
    SAMPLED_OFF_CPU, /* ns blocked or runnable, idle waits too */
    SAMPLED_WAITING, /* the part of that which is no idle wait for work: rank and draw by this */
    SAMPLED_EVENTS,  /* occurrences of samples.event, where that is no clock */
    SAMPLED_MEASURE_COUNT,
};

struct sampled_amount {
    uint64_t value;
    uint64_t samples; /* that it rests on */
};

/* Half of the 95% interval of an amount, in its unit. */
double sampled_margin(struct sampled_amount amount);

/* Adds one array by measure to another. */
void sampled_add(struct sampled_amount *to, const struct sampled_amount *more);

#define SAMPLED_UNKNOWN_CALLERS "[unknown callers]"

struct samples;

struct sampled_module {
    size_t index;
    enum sample_module_kind kind;
    const char *path, *build_id;
    const char *loaded_path; /* the loader's, if calls were recorded too; else NULL */
};

/* Whether `measured` is that file. Samples have the path that the kernel gives, and calls have the
 * loader's, which may lead through links. */
struct profile_module;
bool sampled_module_is(const struct samples *samples, const struct sampled_module *module,
                       const struct profile_module *measured);

struct sampled_function {
    size_t index;
    const char *name, *symbol, *file; /* `symbol` is "" for stripped code */
    uint32_t start_line;
    const struct sampled_module *module;
    uint64_t file_vaddr; /* of its machine function, if samples fell into one; else 0 */
    bool inlined;        /* every sample of it was in an inlined copy */
    bool partly_inlined; /* some were */
    bool measurable;
    const struct profile_function *measured; /* its exact figures in this profile, or NULL */
    /* By measure. `total` is with callees, and counts a recursive function once. */
    struct sampled_amount self[SAMPLED_MEASURE_COUNT], total[SAMPLED_MEASURE_COUNT];
};

/* A line of one function, at one address. */
struct sampled_frame {
    size_t index;
    const struct sampled_function *function;
    const struct sampled_frame *inlined_into; /* at the same address; NULL for a machine frame */
    uint64_t file_vaddr;
    const char *file; /* "" when unknown */
    uint32_t line;    /* 0 when unknown */
};

struct sampled_thread {
    size_t index;
    uint32_t pid, tid; /* 0 where it stands for several */
    const char *program, *name;
    struct sampled_amount amounts[SAMPLED_MEASURE_COUNT];
};

/* The samples of one thread in one state with one stack. */
struct sampled_stack {
    const struct sampled_thread *thread;
    /* Innermost first, each inlined frame too; there is at least one. A stack that is `cut_short`
     * ends in a frame of the function SAMPLED_UNKNOWN_CALLERS, or is the one frame "[unknown]". */
    const struct sampled_frame *const *frames;
    size_t depth;
    enum sample_state state;
    const char *wait; /* off the CPU: the system call's name, "run queue" or "no system call" */
    bool idle;        /* the thread was waiting for work */
    bool cut_short;
    struct sampled_amount amounts[SAMPLED_MEASURE_COUNT];
};

/* One path of functions, over all threads. */
struct sampled_node {
    size_t index;
    const struct sampled_function *function;
    const struct sampled_node *parent;      /* NULL at the top */
    const struct sampled_node *first_child; /* by falling CPU time, then waiting time */
    const struct sampled_node *next_sibling;
    uint32_t depth; /* 0 at the top */
    bool inlined;   /* into its parent */
    struct sampled_amount self[SAMPLED_MEASURE_COUNT], total[SAMPLED_MEASURE_COUNT];
};

struct samples {
    uint32_t hz;
    const char *method, *event; /* as in sample_set */
    bool counts_events;         /* SAMPLED_EVENTS was sampled in the place of SAMPLED_CPU */
    bool has_kernel_frames;
    uint64_t duration_ns;
    uint64_t lost;
    uint64_t cut_short; /* samples on the CPU whose stack does not reach the thread's start */
    struct sampled_amount whole[SAMPLED_MEASURE_COUNT];

    /* In each of these, element i has `index` i. */
    struct sampled_module **modules;
    struct sampled_function **functions; /* by falling self CPU time, then total */
    struct sampled_frame **frames;
    struct sampled_thread **threads;
    struct sampled_node **nodes; /* depth first, so a parent precedes its children */
    size_t module_count, function_count, frame_count, thread_count, node_count;
    const struct sampled_node *first_root;

    struct sampled_stack *stacks;
    size_t stack_count;

    /* Of those that have samples. `threads` has an element for each program that a thread ran. */
    size_t process_count, distinct_thread_count;
    bool has_uncounted_tasks; /* some share an entry, so both counts are lower bounds */
};

/* What a view of the time on the CPU shows. */
static inline enum sampled_measure samples_lead(const struct samples *samples)
{
    return samples->counts_events ? SAMPLED_EVENTS : SAMPLED_CPU;
}

/* The node after `node`, depth first, or NULL. Without `descends`, it passes over the callees. */
static inline const struct sampled_node *sampled_next_node(const struct sampled_node *node,
                                                           bool descends)
{
    if (descends && node->first_child)
        return node->first_child;
    while (node && !node->next_sibling)
        node = node->parent;
    return node ? node->next_sibling : NULL;
}
