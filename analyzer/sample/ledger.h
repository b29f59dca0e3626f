/* ledger: shares out one thread's time among the stacks at which it was seen.
 *
 * The kernel says how long a thread has run and how long it has queued for a CPU; the rest of its
 * life it has waited. Samples only say where. So samples are kept until the next settlement, which
 * divides each of the three times among them by their weights. The totals are then right however
 * late or irregular the samples were. Time that no sample can stand for is counted with no stack.
 *
 * It reads no clock and no file. A ledger starts as {0}. */
#pragma once
#include "analyzer/recording/sample_set.h"

/* One in the state SAMPLE_RUNNABLE is the end of a wait. Its weight is no time, but the number of
 * wake-ups that it stands for. */
struct sighting {
    struct sample_key key; /* `thread` is ignored */
    uint64_t samples, weight;
    uint64_t known_ns; /* the part of the weight that is no estimate */
};

struct ledger {
    struct sighting *sightings;
    size_t count;
    uint64_t paid_ns[SAMPLE_RUNNABLE + 1]; /* by state: what has gone into the set */
    uint64_t woken_ns;                     /* unpaid time in the run queue that followed wake-ups */
    struct sighting last_wait;
};

void ledger_note(struct ledger *ledger, const struct sighting *sighting);

/* The part of `total_ns` in the run queue that the next `preempted_share` divides. */
uint64_t ledger_unsorted_queue_ns(const struct ledger *ledger, uint64_t total_ns);

struct settlement {
    uint32_t thread;
    uint64_t total_ns[SAMPLE_RUNNABLE + 1]; /* by state, since the ledger began */
    double preempted_share; /* of the time in the run queue; the rest followed a wake-up */
    uint64_t preemptions;   /* that made up that share */
    uint64_t period_ns;
    /* If only user mode is sampled, the stack for the CPU time that has left no samples. Else
     * SAMPLE_NONE. */
    uint32_t kernel_node;
    /* Records that the kernel has dropped. Those that turn out to have been this thread's samples
     * move from here to the set's `lost`. */
    uint64_t *dropped;
    bool is_last; /* so nothing is left for a later settlement */
};

void ledger_settle(struct ledger *ledger, const struct settlement *settlement,
                   struct sample_set *set);

void ledger_free(struct ledger *ledger);
