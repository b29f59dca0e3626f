/* heap: counts allocations and frees, whichever allocator makes them. One function of an allocator
 * often calls another or jumps to it, so only the outermost call counts. Where one address has
 * several names, the first in the table is used; they all take their arguments alike. */
#include "preload/collect/software_counters.h"

#include "common/util/util.h"
#include "preload/collect/heap_balance.h"
#include "preload/collect/live_heap.h"
#include "preload/probe/tls.h"

#include <string.h>
#include <sys/param.h>

#if defined __x86_64__ && !defined HWPROF_INJECTED
arch_stub arch_hook_allocate, arch_hook_free; /* in arch/x86_64/heap.S */
#define ARCH_HOOK_ALLOCATE arch_hook_allocate
#define ARCH_HOOK_FREE arch_hook_free
#else
#define ARCH_HOOK_ALLOCATE NULL
#define ARCH_HOOK_FREE NULL
#endif

/* The token that a `before` handler passes to its `after` handler: the size, shifted, and two
 * flags. A token of 0 means that the call is not counted. */
enum { COUNTS = 1, FREES = 2, SIZE_SHIFT = 2 };

/* Where a function that returns a status stores the block. */
static THREAD_LOCAL const uintptr_t *block_place;

static uintptr_t begin(const struct registers *registers, uintptr_t size, uintptr_t old_block)
{
    if (tls.in_counted_call)
        return 0;
    tls.in_counted_call = true;
    live_heap_begin_call(registers, old_block);
    return MIN(size, UINTPTR_MAX >> SIZE_SHIFT) << SIZE_SHIFT | (old_block ? FREES : 0) | COUNTS;
}

static void end(uintptr_t size, uintptr_t new_block, bool freed)
{
    bool allocated = new_block;
    live_heap_end_call(new_block, size, freed);
    uint64_t *software_counters = thread_software_counters();
    balance_count(allocated, freed);
    tls.in_counted_call = false;
    if (software_counters && allocated) {
        software_counters[HWP_COUNTER_ALLOCS]++;
        software_counters[HWP_COUNTER_ALLOC_BYTES] += size;
    }
    if (software_counters && freed)
        software_counters[HWP_COUNTER_FREES]++;
}

/* The product of argument `first` and the next one, or UINTPTR_MAX if that overflows. */
static uintptr_t product(const struct registers *registers, unsigned first)
{
    uintptr_t size;
    return __builtin_mul_overflow(arch_argument(registers, first),
                                  arch_argument(registers, first + 1), &size)
               ? UINTPTR_MAX
               : size;
}

/* A handler is named for the function's first arguments: `any` is one that does not matter, such as
 * an alignment or a heap, and `block` is the block that it resizes. */
#define HANDLER(name, size, block)                                                                 \
    static uintptr_t name(struct registers *registers)                                             \
    {                                                                                              \
        return begin(registers, size, block);                                                      \
    }
#define ARGUMENT(n) arch_argument(registers, n)

HANDLER(takes_size, ARGUMENT(0), 0)
HANDLER(takes_any_size, ARGUMENT(1), 0)
HANDLER(takes_count_size, product(registers, 0), 0)
HANDLER(takes_any_count_size, product(registers, 1), 0)
HANDLER(takes_block_size, ARGUMENT(1), ARGUMENT(0))
HANDLER(takes_any_block_size, ARGUMENT(2), ARGUMENT(1))
HANDLER(takes_block_any_size, ARGUMENT(2), ARGUMENT(0))
HANDLER(takes_block_any_any_size, ARGUMENT(3), ARGUMENT(0))
HANDLER(takes_block_count_size, product(registers, 1), ARGUMENT(0))
HANDLER(takes_any_block_count_size, product(registers, 2), ARGUMENT(1))

static uintptr_t begin_with_place(const struct registers *registers, uintptr_t size, bool resizes)
{
    const uintptr_t *place = (const uintptr_t *)ARGUMENT(0);
    uintptr_t token = begin(registers, size, resizes && place ? *place : 0);
    if (token)
        OF_THIS_THREAD(block_place) = place;
    return token;
}

static uintptr_t takes_place_any_size(struct registers *registers)
{
    return begin_with_place(registers, ARGUMENT(2), false);
}

static uintptr_t takes_place_count_size(struct registers *registers)
{
    return begin_with_place(registers, product(registers, 1), true);
}

static uintptr_t takes_no_size(struct registers *registers)
{
    return begin(registers, 0, 0);
}

static uintptr_t takes_block(struct registers *registers)
{
    return ARGUMENT(0) ? begin(registers, 0, ARGUMENT(0)) : 0;
}

/* realpath allocates only when it is given no buffer. */
static uintptr_t takes_any_buffer(struct registers *registers)
{
    return ARGUMENT(1) ? 0 : begin(registers, 0, 0);
}

static uintptr_t takes_any_any_buffer(struct registers *registers)
{
    return ARGUMENT(2) ? 0 : begin(registers, 0, 0);
}

static uintptr_t before_heap_destroy(struct registers *registers)
{
    software_counters_mark_incomplete(HOOK_FREES,
                                      "mi_heap_destroy frees a heap's blocks without naming them",
                                      "free each block before its heap is destroyed");
    return takes_no_size(registers);
}

/* Hooks an allocator's slow path. If no hooked function has called it, an inlined copy of one has,
 * whose allocations are not counted. */
static uintptr_t before_slow_path(struct registers *registers)
{
    (void)registers;
    if (!tls.in_counted_call)
        software_counters_mark_incomplete(
            HOOK_HEAP, "the allocator's functions are inlined into their callers",
            HOOK_HEAP_REMEDY);
    return 0;
}

/* An operator new that has failed is about to throw, and its exception is an allocation. */
static uintptr_t before_exception(struct registers *registers)
{
    (void)registers;
    tls.in_counted_call = false;
    return 0;
}

static uintptr_t before_thread_destructors(struct registers *registers)
{
    (void)registers;
    balance_end_thread();
    return 0;
}

/* Resizing a block counts as a free and an allocation. Resizing it to 0 is only a free. */
static void gives_block(const struct registers *registers, uintptr_t token)
{
    uintptr_t block = arch_result(registers), size = token >> SIZE_SHIFT;
    end(size, block, token & FREES && (block || !size));
}

/* reallocf frees the block even when it fails. */
static void gives_block_or_frees(const struct registers *registers, uintptr_t token)
{
    end(token >> SIZE_SHIFT, arch_result(registers), token & FREES);
}

static void gives_status(const struct registers *registers, uintptr_t token)
{
    const uintptr_t *place = OF_THIS_THREAD(block_place); /* NULL after a detach */
    bool succeeded = !(int)arch_result(registers);
    end(token >> SIZE_SHIFT, succeeded && place ? *place : 0, succeeded && token & FREES);
}

static void gives_string(const struct registers *registers, uintptr_t token)
{
    (void)token;
    const char *text = (const char *)arch_result(registers);
    end(text ? strlen(text) + 1 : 0, (uintptr_t)text, false);
}

static void gives_utf16_string(const struct registers *registers, uintptr_t token)
{
    (void)token;
    const uint16_t *text = (const uint16_t *)arch_result(registers);
    size_t length = 0;
    while (text && text[length])
        length++;
    end((length + 1) * sizeof *text, (uintptr_t)text, false);
}

static void gives_nothing(const struct registers *registers, uintptr_t token)
{
    (void)registers;
    end(0, 0, token & FREES);
}

// clang-format off
#define HOOK(symbol, before, after, serves) {symbol, NULL, before, after, .software_counters = (serves)}
#define ALLOCATES(symbol, before) HOOK(symbol, before, gives_block, HOOK_ALLOCATIONS)
#define RESIZES(symbol, before) HOOK(symbol, before, gives_block, HOOK_HEAP)
#define COPIES(symbol, before) HOOK(symbol, before, gives_string, HOOK_ALLOCATIONS)
#define LIKE_MALLOC(symbol) \
    {symbol, NULL, takes_size, gives_block, .software_counters = HOOK_ALLOCATIONS, .stub = ARCH_HOOK_ALLOCATE}
#define LIKE_FREE(symbol) \
    {symbol, NULL, takes_block, gives_nothing, .software_counters = HOOK_FREES, .stub = ARCH_HOOK_FREE}
/* What such a function allocates and frees is the allocator's own bookkeeping. */
#define UNCOUNTED(symbol, before) HOOK(symbol, before, gives_nothing, HOOK_HEAP)
#define SLOW_PATH(symbol) HOOK(symbol, before_slow_path, NULL, HOOK_HEAP)

#define C_FUNCTIONS(prefix) \
    LIKE_MALLOC(prefix "malloc"), \
    LIKE_FREE(prefix "free"), \
    ALLOCATES(prefix "calloc", takes_count_size), \
    RESIZES(prefix "realloc", takes_block_size), \
    HOOK(prefix "posix_memalign", takes_place_any_size, gives_status, HOOK_ALLOCATIONS)

#define ALL_C_FUNCTIONS(prefix) \
    C_FUNCTIONS(prefix), \
    ALLOCATES(prefix "aligned_alloc", takes_any_size), \
    ALLOCATES(prefix "memalign", takes_any_size), \
    LIKE_MALLOC(prefix "valloc"), \
    LIKE_MALLOC(prefix "pvalloc"), \
    LIKE_FREE(prefix "free_sized"), \
    LIKE_FREE(prefix "free_aligned_sized")

#define JEMALLOC(prefix) \
    ALL_C_FUNCTIONS(prefix), \
    LIKE_MALLOC(prefix "mallocx"), \
    RESIZES(prefix "rallocx", takes_block_size), \
    LIKE_FREE(prefix "dallocx"), \
    LIKE_FREE(prefix "sdallocx")

#define NEW(tail) LIKE_MALLOC("_Znwm" tail), LIKE_MALLOC("_Znam" tail)
#define DELETE(tail) LIKE_FREE("_ZdlPv" tail), LIKE_FREE("_ZdaPv" tail)
#define TC_NEW(tail) LIKE_MALLOC("tc_new" tail), LIKE_MALLOC("tc_newarray" tail)
#define TC_DELETE(tail) LIKE_FREE("tc_delete" tail), LIKE_FREE("tc_deletearray" tail)

/* mimalloc has most functions twice: the second takes a heap first. */
#define MI_ALLOCATES(name) LIKE_MALLOC("mi_" name), ALLOCATES("mi_heap_" name, takes_any_size)
#define MI_ALLOCATES_ARRAY(name) \
    ALLOCATES("mi_" name, takes_count_size), ALLOCATES("mi_heap_" name, takes_any_count_size)
#define MI_RESIZES(name) \
    RESIZES("mi_" name, takes_block_size), RESIZES("mi_heap_" name, takes_any_block_size)
#define MI_RESIZES_ARRAY(name) \
    RESIZES("mi_" name, takes_block_count_size), \
    RESIZES("mi_heap_" name, takes_any_block_count_size)
#define MI_FAMILY(tail) \
    MI_ALLOCATES("malloc" tail), MI_ALLOCATES("zalloc" tail), MI_ALLOCATES_ARRAY("calloc" tail), \
    MI_RESIZES("realloc" tail), MI_RESIZES("rezalloc" tail), MI_RESIZES_ARRAY("recalloc" tail)

#define RUST(prefix) \
    LIKE_MALLOC(prefix "alloc"), \
    LIKE_MALLOC(prefix "alloc_zeroed"), \
    RESIZES(prefix "realloc", takes_block_any_any_size), \
    LIKE_FREE(prefix "dealloc")

const struct hook hooks_of_heap[] = {
    /* jemalloc's names have a prefix when it is linked into Redis, or into a Rust program. */
    JEMALLOC(""),
    JEMALLOC("je_"),
    JEMALLOC("_rjem_"),
    SLOW_PATH("je_malloc_default"),
    SLOW_PATH("je_je_malloc_default"),
    SLOW_PATH("_rjem_je_malloc_default"),
    RESIZES("reallocarray", takes_block_count_size),
    {"__call_tls_dtors", HOOK_LIBC, before_thread_destructors, .software_counters = HOOK_ALLOCATIONS},

    NEW(""),
    NEW("RKSt9nothrow_t"),
    NEW("St11align_val_t"),
    NEW("St11align_val_tRKSt9nothrow_t"),
    DELETE(""),
    DELETE("m"),
    DELETE("RKSt9nothrow_t"),
    DELETE("St11align_val_t"),
    DELETE("mSt11align_val_t"),
    DELETE("St11align_val_tRKSt9nothrow_t"),
    HOOK("__cxa_allocate_exception", before_exception, NULL, HOOK_ALLOCATIONS),

    /* The default allocator's __rdl_ functions do nothing but call libc's. */
    RUST("__rust_"),
    RUST("__rg_"),

    ALL_C_FUNCTIONS("tc_"),
    LIKE_MALLOC("tc_malloc_skip_new_handler"),
    LIKE_FREE("tc_cfree"),
    TC_NEW(""),
    TC_NEW("_nothrow"),
    TC_NEW("_aligned"),
    TC_NEW("_aligned_nothrow"),
    TC_DELETE(""),
    TC_DELETE("_sized"),
    TC_DELETE("_nothrow"),
    TC_DELETE("_aligned"),
    TC_DELETE("_sized_aligned"),
    TC_DELETE("_aligned_nothrow"),

    MI_FAMILY(""),
    MI_FAMILY("_aligned"),
    MI_FAMILY("_aligned_at"),
    MI_ALLOCATES("malloc_small"),
    MI_ALLOCATES("zalloc_small"),
    MI_ALLOCATES_ARRAY("mallocn"),
    MI_RESIZES_ARRAY("reallocn"),
    HOOK("mi_reallocf", takes_block_size, gives_block_or_frees, HOOK_HEAP),
    HOOK("mi_heap_reallocf", takes_any_block_size, gives_block_or_frees, HOOK_HEAP),
    RESIZES("mi_reallocarray", takes_block_count_size),
    HOOK("mi_reallocarr", takes_place_count_size, gives_status, HOOK_HEAP),
    RESIZES("mi_aligned_recalloc", takes_block_count_size),
    RESIZES("mi_aligned_offset_recalloc", takes_block_count_size),
    HOOK("mi_posix_memalign", takes_place_any_size, gives_status, HOOK_ALLOCATIONS),
    ALLOCATES("mi_aligned_alloc", takes_any_size),
    ALLOCATES("mi_memalign", takes_any_size),
    LIKE_MALLOC("mi_valloc"),
    LIKE_MALLOC("mi_pvalloc"),
    COPIES("mi_strdup", takes_no_size),
    COPIES("mi_strndup", takes_no_size),
    COPIES("mi_mbsdup", takes_no_size),
    COPIES("mi_heap_strdup", takes_no_size),
    COPIES("mi_heap_strndup", takes_no_size),
    COPIES("mi_realpath", takes_any_buffer),
    COPIES("mi_heap_realpath", takes_any_any_buffer),
    HOOK("mi_wcsdup", takes_no_size, gives_utf16_string, HOOK_ALLOCATIONS),
    LIKE_MALLOC("mi_new"),
    LIKE_MALLOC("mi_new_nothrow"),
    LIKE_MALLOC("mi_new_aligned"),
    LIKE_MALLOC("mi_new_aligned_nothrow"),
    ALLOCATES("mi_new_n", takes_count_size),
    RESIZES("mi_new_realloc", takes_block_size),
    RESIZES("mi_new_reallocn", takes_block_count_size),
    ALLOCATES("mi_heap_alloc_new", takes_any_size),
    ALLOCATES("mi_heap_alloc_new_n", takes_any_count_size),
    LIKE_FREE("mi_free"),
    LIKE_FREE("mi_cfree"),
    LIKE_FREE("mi_free_size"),
    LIKE_FREE("mi_free_aligned"),
    LIKE_FREE("mi_free_size_aligned"),
    UNCOUNTED("mi_heap_new", takes_no_size),
    UNCOUNTED("mi_heap_new_ex", takes_no_size),
    UNCOUNTED("mi_heap_new_in_arena", takes_no_size),
    UNCOUNTED("mi_heap_delete", takes_no_size),
    UNCOUNTED("mi_heap_destroy", before_heap_destroy),
    SLOW_PATH("_mi_malloc_generic"),

    /* oneTBB */
    C_FUNCTIONS("scalable_"),
    LIKE_MALLOC("scalable_aligned_malloc"),
    RESIZES("scalable_aligned_realloc", takes_block_size),
    LIKE_FREE("scalable_aligned_free"),

    /* rpmalloc, snmalloc and dlmalloc */
    ALL_C_FUNCTIONS("rp"),
    ALLOCATES("rpaligned_calloc", takes_any_count_size),
    RESIZES("rpaligned_realloc", takes_block_any_size),
    ALL_C_FUNCTIONS("sn_"),
    ALL_C_FUNCTIONS("dl"),
    {0},
};
// clang-format on

_Static_assert(COUNT_OF(hooks_of_heap) <= HOOKS_OF_HEAP_MAX, "raise HOOKS_OF_HEAP_MAX");
