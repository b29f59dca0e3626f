/* The injected core's table of thread-local variables. */
#include "preload/os/thread_local.h"

#include "common/util/util.h"
#include "preload/os/lasting.h"
#include "preload/os/syscall.h"

#include <signal.h>
#include <string.h>

enum { BLOCKS_MAX = 16384, VARIABLES_BYTES = 592, SMALLEST_PAGE = 4096 };

struct thread_block {
    struct thread_block *next;
    uintptr_t pointer;
    const uint32_t *tid_word; /* in libc's record of the thread, or `no_tid` */
    uintptr_t distance;
    uint32_t tid, misses;
    _Alignas(16) char variables[VARIABLES_BYTES];
};

_Static_assert(THREAD_BLOCK_NEXT == offsetof(struct thread_block, next), "NEXT");
_Static_assert(THREAD_BLOCK_POINTER == offsetof(struct thread_block, pointer), "POINTER");
_Static_assert(THREAD_BLOCK_TID_WORD == offsetof(struct thread_block, tid_word), "TID_WORD");
_Static_assert(THREAD_BLOCK_DISTANCE == offsetof(struct thread_block, distance), "DISTANCE");
_Static_assert(THREAD_BLOCK_TID == offsetof(struct thread_block, tid), "TID");

/* The linker script gives these, and checks that they fit into a block. */
extern const char thread_locals_start[] __attribute__((visibility("hidden")));
extern const char thread_locals_end[] __attribute__((visibility("hidden")));

LASTING struct thread_block *thread_blocks[THREAD_BLOCK_BUCKETS];
static LASTING struct thread_block pool[BLOCKS_MAX];
static LASTING uint32_t pool_used;
static LASTING long lock_holder; /* a process id, so that the child of a fork can take it over */
static LASTING struct thread_block shared;
static const uint32_t no_tid = 0;

static struct thread_block **bucket_of(uintptr_t pointer)
{
    return &thread_blocks[(pointer * THREAD_BLOCK_HASH >> THREAD_BLOCK_HASH_SHIFT) %
                          THREAD_BLOCK_BUCKETS];
}

static struct thread_block *find(uintptr_t pointer)
{
    struct thread_block *block = __atomic_load_n(bucket_of(pointer), __ATOMIC_ACQUIRE);
    while (block && __atomic_load_n(&block->pointer, __ATOMIC_RELAXED) != pointer)
        block = block->next;
    return block;
}

/* Each libc keeps the id at its own distance from the thread pointer, and so does Go. */
static const uint32_t *find_tid_word(uintptr_t pointer, uint32_t tid)
{
    uintptr_t readable_page = 0, of_go = pointer + (uintptr_t)ARCH_TID_OF_GO;
    if (pointer && of_go != pointer && !sys_try_read(of_go) && *(const uint64_t *)of_go == tid)
        return (const uint32_t *)of_go;
    for (long offset = ARCH_TID_SEARCH_FROM; pointer && offset > ARCH_TID_SEARCH_TO; offset -= 4) {
        uintptr_t address = pointer + (uintptr_t)offset, page = address & -(uintptr_t)SMALLEST_PAGE;
        if (page != readable_page && sys_try_read(page))
            continue;
        readable_page = page;
        if (*(const uint32_t *)address == tid)
            return (const uint32_t *)address;
    }
    return &no_tid;
}

static void fill(struct thread_block *block, const void *values)
{
    memcpy(block->variables, values, (size_t)(thread_locals_end - thread_locals_start));
    block->distance = (uintptr_t)block->variables - (uintptr_t)thread_locals_start;
}

/* An ended thread's block from the same bucket, or a new one. NULL once the pool is used up. */
static struct thread_block *take_block(uintptr_t pointer, long pid)
{
    struct thread_block **bucket = bucket_of(pointer), *block = *bucket;
    while (block && sys(tgkill, pid, block->tid, 0) != -ESRCH)
        block = block->next;
    if (!block && pool_used < BLOCKS_MAX) {
        block = &pool[pool_used++];
        *block = (struct thread_block){*bucket, pointer, &no_tid, .tid = UINT32_MAX};
        __atomic_store_n(bucket, block, __ATOMIC_RELEASE); /* pairs with find */
    }
    return block;
}

static struct thread_block *assign(uintptr_t pointer, uint32_t tid, long pid)
{
    struct thread_block *block = find(pointer);
    /* A fork changes the id of the thread that it copies, and leaves it its variables. */
    bool is_same_thread = block && (block->tid == tid || tid == pid);
    if (!block && !(block = take_block(pointer, pid)))
        return NULL;
    if (!is_same_thread) {
        /* A static program makes calls before it has set its thread pointer. */
        const struct thread_block *early = pointer ? find(0) : NULL;
        fill(block, early && early->tid == tid ? early->variables : thread_locals_start);
        block->misses = 0;
    }
    block->tid_word = &no_tid;
    block->tid = tid;
    __atomic_store_n(&block->pointer, pointer, __ATOMIC_RELEASE);
    block->tid_word = find_tid_word(pointer, tid);
    return block;
}

static struct thread_block *assign_locked(uintptr_t pointer, uint32_t tid)
{
    uint64_t all = UINT64_MAX, host_mask;
    bool is_masked = !sys(rt_sigprocmask, SIG_BLOCK, (long)&all, (long)&host_mask, sizeof all);
    long pid = sys(getpid, 0);
    while (__atomic_exchange_n(&lock_holder, pid, __ATOMIC_ACQUIRE) == pid)
        sys(sched_yield, 0);
    struct thread_block *block = assign(pointer, tid, pid);
    __atomic_store_n(&lock_holder, 0, __ATOMIC_RELEASE);
    if (is_masked)
        sys(rt_sigprocmask, SIG_SETMASK, (long)&host_mask, 0, sizeof host_mask);
    return block;
}

static struct thread_block *shared_block(void)
{
    if (!shared.distance)
        fill(&shared, thread_locals_start);
    return &shared;
}

/* A thread whose id was not found has it asked for each time, and searched for ever more rarely.
 * Threads that get no block share one; see thread_local_is_shared. */
__attribute__((noinline)) static uintptr_t ask_kernel(struct thread_block *block, uintptr_t pointer)
{
    long tid = sys(gettid, 0);
    if (tid < 0)
        return (block ?: shared_block())->distance;
    if (block && block->tid == tid && block->tid_word == &no_tid) {
        uint32_t misses = block->misses++;
        if (misses & (misses - 1))
            return block->distance;
    }
    return (assign_locked(pointer, (uint32_t)tid) ?: shared_block())->distance;
}

uintptr_t thread_local_distance(void)
{
    uintptr_t pointer = thread_pointer();
    struct thread_block *block = find(pointer);
    return likely(block && *block->tid_word == block->tid) ? block->distance
                                                           : ask_kernel(block, pointer);
}

bool thread_local_is_shared(void)
{
    return thread_local_distance() == shared.distance;
}

void thread_local_visit(void (*visit)(void *context, uintptr_t distance), void *context)
{
    for (uint32_t i = 0; i < pool_used; i++)
        visit(context, pool[i].distance);
}

void thread_local_reset(void)
{
    for (uint32_t i = 0; i < pool_used; i++)
        fill(&pool[i], thread_locals_start);
}
