#include "preload/go/goroutine.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"

#include <string.h>

enum { BUCKET_BITS = 18, FIRST_CALLS = 2, KEPT_CALLS_MAX = 16, SIZE_CLASSES = 21 };
_Static_assert(GOROUTINE_CALLS_MAX < 1 << SIZE_CLASSES, "each size has a class");

static struct goroutine **buckets;
static size_t used_bytes;

/* Unused arrays of calls, by the logarithm of their length. A thread that finds a list locked does
 * without it, since the probe waits for no other thread. */
static struct spare_list {
    struct spare {
        struct spare *next;
    } * first;
    bool is_locked;
} spares[SIZE_CLASSES];

bool goroutines_start(void)
{
    buckets = memory_map(sizeof(struct goroutine *) << BUCKET_BITS);
    return buckets;
}

static void *allocate(size_t size)
{
    if (__atomic_load_n(&used_bytes, __ATOMIC_RELAXED) + size > GOROUTINES_BYTES_MAX)
        return NULL;
    void *memory = memory_keep(size);
    __atomic_add_fetch(&used_bytes, memory ? size : 0, __ATOMIC_RELAXED);
    return memory;
}

static struct spare_list *lock_spares(uint32_t bytes)
{
    struct spare_list *list = &spares[__builtin_ctz(bytes / go_state.call_bytes)];
    return __atomic_exchange_n(&list->is_locked, true, __ATOMIC_ACQUIRE) ? NULL : list;
}

static struct go_call *take_calls(uint32_t bytes)
{
    struct spare_list *list = lock_spares(bytes);
    struct spare *spare = list ? list->first : NULL;
    if (spare)
        list->first = spare->next;
    if (list)
        __atomic_store_n(&list->is_locked, false, __ATOMIC_RELEASE);
    return spare ? (void *)spare : allocate(bytes);
}

static void give_back_calls(struct go_call *calls, uint32_t bytes)
{
    struct spare_list *list = lock_spares(bytes);
    if (!list)
        return;
    struct spare *spare = (struct spare *)calls;
    spare->next = list->first;
    list->first = spare;
    __atomic_store_n(&list->is_locked, false, __ATOMIC_RELEASE);
}

static bool resize(struct goroutine *goroutine, uint32_t bytes)
{
    struct go_call *calls = take_calls(bytes), *old = goroutine->calls;
    if (!calls)
        return false;
    uint32_t top = old ? goroutine_offset_of(goroutine, goroutine->top) : 0;
    if (old) {
        memcpy(calls, old, top + go_state.call_bytes);
        give_back_calls(old, goroutine->calls_bytes);
    } else {
        *calls = (struct go_call){.flags = GO_CALL_FILLED};
    }
    goroutine->calls = calls;
    goroutine->calls_bytes = bytes;
    goroutine->top = goroutine_call_at(goroutine, top);
    return true;
}

struct goroutine_waits *goroutine_waits(struct goroutine *goroutine)
{
    if (goroutine->waits ||
        __atomic_load_n(&used_bytes, __ATOMIC_RELAXED) > GOROUTINES_BYTES_MAX / 2)
        return goroutine->waits;
    struct goroutine_waits *waits = goroutine->waits = allocate(sizeof *waits);
    if (waits)
        waits->log = (struct wait_log){0, HWP_SLOW_WAITS, waits->logged, waits->marks};
    return waits;
}

bool goroutine_reserve(struct goroutine *goroutine)
{
    return goroutine_has_room(goroutine) ||
           (goroutine->calls_bytes < GOROUTINE_CALLS_MAX * go_state.call_bytes &&
            resize(goroutine, 2 * goroutine->calls_bytes));
}

void goroutine_trim(struct goroutine *goroutine)
{
    if (goroutine->calls_bytes > KEPT_CALLS_MAX * go_state.call_bytes)
        resize(goroutine, FIRST_CALLS * go_state.call_bytes);
}

static struct goroutine **bucket_of(uintptr_t g)
{
    return &buckets[g * 0x9e3779b97f4a7c15ULL >> (64 - BUCKET_BITS)];
}

struct goroutine *goroutine_find(uintptr_t g)
{
    struct goroutine *goroutine = LIST_FIRST(bucket_of(g));
    while (goroutine && goroutine->g != g)
        goroutine = goroutine->next;
    return goroutine;
}

/* Only the thread that runs a g adds it, so no g is added twice. */
struct goroutine *goroutine_find_or_add(uintptr_t g)
{
    struct goroutine *goroutine = goroutine_find(g);
    if (goroutine)
        return goroutine;
    goroutine = allocate(sizeof *goroutine + go_state.event_count * sizeof *goroutine->value);
    if (!goroutine || !resize(goroutine, FIRST_CALLS * go_state.call_bytes))
        return NULL;
    goroutine->g = g;
    goroutine->park_kind = HWP_WAIT_OTHER;
    LIST_PUSH(bucket_of(g), goroutine, goroutine);
    return goroutine;
}
