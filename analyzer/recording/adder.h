/* adder: builds one sum; see sum.h. adder.c adds what a process's threads share, and
 * adder_thread.c each thread. Objects get their refs in the order of their first appearance, so two
 * adders that begin with the same snapshot agree on them. */
#pragma once
#include "analyzer/recording/snapshot.h"
#include "analyzer/util/amount.h"

enum addition {
    ADD_FIGURES,
    ADD_SHAPE,       /* every object, with figures of 0 */
    ADD_CLOSED,      /* the figures, as if no call were open */
    TAKE_OPEN_CALLS, /* only lowers the counts of open calls */
};

struct adder {
    struct snapshot *sum;
    bool one_thread; /* whatever their names */
    struct adder_entry *entries;
    struct arena scratch;
    hwp_ref last_ref;
    size_t warning_count, value_count;
    /* Of the snapshot that is being added: */
    const struct snapshot *from;
    enum addition addition;
    struct amount_scale to_our_ticks;
    struct snapshot_module **modules;     /* by its index */
    struct snapshot_function **functions; /* by its index */
};

/* The sum takes its events and texts from `first`, and has no figures yet. */
struct adder adder_begin(const struct snapshot *first);

/* `from` must have the events of the first. */
void adder_add(struct adder *adder, const struct snapshot *from, enum addition addition);

struct snapshot *adder_finish(struct adder *adder);

/* Adds one thread of adder->from. `nodes` gets the index in the sum's thread of each of its nodes.
 */
void adder_add_thread(struct adder *adder, const struct snapshot_thread *from, uint32_t *nodes);

/* ---- Between the two files ---- */

void adder_finish_thread(struct adder *adder, struct snapshot_thread *thread);

enum adder_kind {
    ADDER_MODULE,
    ADDER_FUNCTION,
    ADDER_NOTE,
    ADDER_THREAD,
    ADDER_STATS,
    ADDER_NODE,
    ADDER_STACK,
    ADDER_HEAP_SITE,
};

/* What a figure of event `e` in the snapshot that is being added is in the sum. Each exec measures
 * the clock's rate anew. The rates differ by far less than a bucket's width. */
static inline uint64_t adder_value(const struct adder *adder, size_t e, uint64_t value)
{
    bool in_ticks = !e || adder->sum->header.events[e].flags & HWP_EVENT_TICKS;
    return in_ticks ? amount_scaled(value, adder->to_our_ticks) : value;
}

/* What a return address of the snapshot that is being added is in the sum. */
uint64_t adder_address(const struct adder *adder, uint64_t address, uint64_t ticks);

/* The index of the object with this key. A new key gets `count`. */
uint32_t adder_index(struct adder *adder, enum adder_kind kind, const void *key, size_t size,
                     size_t count);

/* Moves a malloc'd array into the sum. */
void *adder_keep(struct adder *adder, void *array, size_t count, size_t size);

#define ADDER_KEEP(adder, array, count)                                                            \
    ((array) = adder_keep((adder), (array), (count), sizeof(__typeof__(*(array)))))

static inline bool adder_adds_figures(const struct adder *adder)
{
    return adder->addition == ADD_FIGURES || adder->addition == ADD_CLOSED;
}
