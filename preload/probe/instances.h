/* instances: the futures and coroutine frames that have begun to run and have not ended, by
 * address. All threads share the table. Safe in the probe; the caller has claimed its thread.
 *
 * Records are reused and never unmapped, so a search needs no lock: it may miss while another
 * thread changes the list, and what it finds is right. Changes take the lock of one list, which
 * holds all instances that start in the same few hundred bytes. That also lets a block of memory be
 * searched when it is freed. A lock is held for a few instructions. */
#pragma once
#include "preload/probe/thread.h"

enum { INSTANCES_MAX = 1 << 20, INSTANCES_GRANULE_BITS = 8, INSTANCES_LIST_BITS = 18 };

/* Where a poll is recorded. */
struct poll_place {
    struct thread *thread;
    struct function_state *function;
    struct hwp_node *node;
    hwp_ref node_ref;
};

struct instance {
    struct instance *next;
    uintptr_t address; /* 0 unless it is in the table */
    struct site *site; /* its body's */
    struct hwp_waiter *waiter;
    struct instance *regions; /* while it waits; see await_regions.h */
    struct poll_place place;  /* of its latest poll */
    uint64_t start_ticks;     /* the raw clock, as is the next */
    uint64_t last_ticks;      /* when its latest poll ended */
    uint64_t waits_since;     /* see hwp_waiter */
    uint64_t wait_ticks;      /* of the waits that have ended */
    uint32_t generation;
    uint32_t missing;    /* mask of events that `value` lacks in part */
    uint16_t open_polls; /* a coroutine may be resumed before its last resumption has returned */
    uint16_t serial;     /* of its latest poll */
    bool is_waiting, awaits_callee, has_ended, is_unwound;
    bool was_switched, has_blocked; /* its thread, in a poll */
    uint64_t value[];               /* by event; time includes the waits that have ended */
};

struct instances {
    uintptr_t lists[1 << INSTANCES_LIST_BITS]; /* the first instance, with the lock in bit 0 */
    uintptr_t spare;                           /* likewise */
    uint32_t count;                            /* of records */
    bool has_overflowed;
};

/* Makes the table, unless it exists. Returns NULL when out of memory. */
struct instances *instances_open(struct probe *probe);

/* Returns a zeroed record that is in no list, or NULL when there are too many or there is no room.
 * The table exists after the first success. */
struct instance *instances_new(struct thread *thread);
void instances_free(struct thread *thread, struct instance *instance);

/* NULL while no instance has ever been made. */
static inline uintptr_t *instances_list(const struct probe *probe, uintptr_t address)
{
    struct instances *table = __atomic_load_n(&probe->instances, __ATOMIC_ACQUIRE);
    uint64_t hash = (address >> INSTANCES_GRANULE_BITS) * 0x9e3779b97f4a7c15ULL;
    return table ? &table->lists[hash >> (64 - INSTANCES_LIST_BITS)] : NULL;
}

/* The first instance of a list that starts within `size` bytes at `address`, and has this `site`
 * unless that is NULL. With `is_idle`, it passes over those that are being polled. */
static inline struct instance *instances_find(const uintptr_t *list, uintptr_t address, size_t size,
                                              const struct site *site, bool is_idle)
{
    struct instance *instance =
        list ? (struct instance *)(__atomic_load_n(list, __ATOMIC_ACQUIRE) & ~(uintptr_t)1) : NULL;
    for (uint32_t steps = 0; instance && steps < INSTANCES_MAX; steps++) {
        if (__atomic_load_n(&instance->address, __ATOMIC_ACQUIRE) - address < size &&
            (!site || instance->site == site) && !(is_idle && instance->open_polls))
            return instance;
        instance = __atomic_load_n(&instance->next, __ATOMIC_RELAXED);
    }
    return NULL;
}

void instances_wait_for_lock(uintptr_t *list);

static inline void instances_lock(uintptr_t *list)
{
    if (unlikely(__atomic_fetch_or(list, 1, __ATOMIC_ACQUIRE) & 1))
        instances_wait_for_lock(list);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
static inline void instances_unlock(uintptr_t *list)
{
    __atomic_store_n(list, __atomic_load_n(list, __ATOMIC_RELAXED) & ~(uintptr_t)1,
                     __ATOMIC_RELEASE);
}

/* Whether an instance starts at this address. It takes the lock of a list that is not empty. */
static inline bool instances_hold(const struct probe *probe, uintptr_t address)
{
    uintptr_t *list = instances_list(probe, address);
    if (!list || !__atomic_load_n(list, __ATOMIC_RELAXED))
        return false;
    instances_lock(list);
    bool holds = instances_find(list, address, 1, NULL, false);
    instances_unlock(list);
    return holds;
}

/* For both, the caller holds the list's lock. */
void instances_insert(uintptr_t *list, struct instance *instance, uintptr_t address);
void instances_remove(uintptr_t *list, struct instance *instance);
