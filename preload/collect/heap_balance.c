#include "preload/collect/heap_balance.h"

#include "preload/collect/software_counters.h"
#include "preload/probe/arch/offsets.h"
#include "preload/probe/tls.h"

#include <sys/param.h>

_Static_assert(BALANCE_ALLOCS == offsetof(struct balance, allocs), "BALANCE_ALLOCS");
_Static_assert(BALANCE_FREES == offsetof(struct balance, frees), "BALANCE_FREES");
_Static_assert(BALANCE_CREDIT == offsetof(struct balance, credit), "BALANCE_CREDIT");
_Static_assert(TLS_IN_LIBRARY == offsetof(struct probe_locals, in_library), "TLS_IN_LIBRARY");

enum {
    THREADS_MAX = 4096, /* a process that has had more is no longer checked */
    /* Blocks that the loader and libc allocate for the library, which the host may come to free. */
    UNSEEN_BLOCKS = 4,
    /* The most frees between two comparisons, for a thread that only frees. The interval grows to
     * this with the thread's count of frees. */
    STEADY_CREDIT = 4096,
};

THREAD_LOCAL struct balance *thread_balance;
static THREAD_LOCAL struct balance unlisted;
static THREAD_LOCAL bool is_ending;
static struct balance balances[THREADS_MAX];
static bool began_late;
static uint64_t thread_count, allocs_of_ending_threads;

/* Compares the process's frees with its allocations. Returns how many frees the thread may make
 * before it compares again. */
static int64_t compare(const struct balance *own)
{
    /* All frees are read first, so the second sum includes the allocation of every freed block. */
    uint64_t frees = 0, allocs = UNSEEN_BLOCKS;
    uint64_t count = __atomic_load_n(&thread_count, __ATOMIC_ACQUIRE);
    for (uint64_t i = 0; count <= THREADS_MAX && i < count; i++)
        frees += __atomic_load_n(&balances[i].frees, __ATOMIC_ACQUIRE); /* pairs with add_one */
    count = __atomic_load_n(&thread_count, __ATOMIC_ACQUIRE);
    if (count > THREADS_MAX)
        return INT64_MAX / 2;
    for (uint64_t i = 0; i < count; i++)
        allocs += __atomic_load_n(&balances[i].allocs, __ATOMIC_RELAXED);
    allocs += __atomic_load_n(&allocs_of_ending_threads, __ATOMIC_RELAXED);
    if (frees > allocs) {
        software_counters_mark_incomplete(
            HOOK_ALLOCATIONS,
            "the program frees more blocks than it is seen to allocate, so some "
            "of its allocator's functions are inlined or unknown",
            HOOK_HEAP_REMEDY);
        return INT64_MAX / 2;
    }
    uint64_t live_per_thread = (allocs - frees) / MAX(count, 1);
    return (int64_t)(count > 1 ? MAX(live_per_thread, MIN(own->frees, STEADY_CREDIT))
                               : live_per_thread);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
static void add_one(uint64_t *count)
{
    __atomic_store_n(count, *count + 1, __ATOMIC_RELEASE);
}

void balance_count(bool allocated, bool freed)
{
    struct balance *own = OF_THIS_THREAD(thread_balance);
    if (OF_THIS_THREAD(is_ending)) {
        __atomic_fetch_add(&allocs_of_ending_threads, allocated, __ATOMIC_RELAXED);
        return;
    }
    if (!own) {
        uint64_t index = __atomic_fetch_add(&thread_count, 1, __ATOMIC_ACQ_REL);
        own = OF_THIS_THREAD(thread_balance) =
            index < THREADS_MAX ? &balances[index] : &OF_THIS_THREAD(unlisted);
    }
    if (allocated)
        add_one(&own->allocs);
    if (freed)
        add_one(&own->frees);
    own->credit += allocated - freed;
    if (own->credit < 0)
        own->credit = compare(own);
}

void balance_end_thread(void)
{
    OF_THIS_THREAD(is_ending) = true;
    OF_THIS_THREAD(thread_balance) = NULL;
}

void balance_give_up(void)
{
    thread_count = THREADS_MAX + 1;
    began_late = true;
}

bool balance_began_late(void)
{
    return began_late;
}
