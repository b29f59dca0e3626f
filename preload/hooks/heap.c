/* heap: counts allocations and frees, whichever allocator makes them. One function of an allocator
 * often calls another, so only the outermost counts. */
#include "preload/hooks/hooks.h"

#include "preload/base/tls.h"

#include <sys/param.h>

enum { HEAP = 1 << HWP_TALLY_ALLOCS | 1 << HWP_TALLY_ALLOC_BYTES | 1 << HWP_TALLY_FREES };

/* A token is the size, and these. */
enum { COUNTS = 1, FREES = 2, SIZE_SHIFT = 2 };

static uintptr_t begin(uintptr_t size, bool frees)
{
    if (tls.tallying || !tls.tallies)
        return 0;
    tls.tallying = true;
    return MIN(size, UINTPTR_MAX >> SIZE_SHIFT) << SIZE_SHIFT | (frees ? FREES : 0) | COUNTS;
}

static void end(uintptr_t token, bool allocated, bool freed)
{
    uint64_t *tallies = tls.tallies;
    tls.tallying = false;
    if (tallies && allocated) {
        tallies[HWP_TALLY_ALLOCS]++;
        tallies[HWP_TALLY_ALLOC_BYTES] += token >> SIZE_SHIFT;
    }
    if (tallies && freed)
        tallies[HWP_TALLY_FREES]++;
}

static uintptr_t size_first(struct registers *registers)
{
    return begin(arch_argument(registers, 0), false);
}

static uintptr_t size_second(struct registers *registers)
{
    return begin(arch_argument(registers, 1), false);
}

static uintptr_t size_third(struct registers *registers)
{
    return begin(arch_argument(registers, 2), false);
}

static uintptr_t size_product(struct registers *registers)
{
    return begin(arch_argument(registers, 0) * arch_argument(registers, 1), false);
}

static uintptr_t before_resize(struct registers *registers)
{
    return begin(arch_argument(registers, 1), arch_argument(registers, 0));
}

static uintptr_t before_free(struct registers *registers)
{
    return arch_argument(registers, 0) ? begin(0, true) : 0;
}

/* A block that is resized is freed and allocated. To size 0, it is only freed. */
static void after_pointer(const struct registers *registers, uintptr_t token)
{
    bool allocated = arch_result(registers);
    end(token, allocated, token & FREES && (allocated || !(token >> SIZE_SHIFT)));
}

static void after_status(const struct registers *registers, uintptr_t token)
{
    end(token, !(int)arch_result(registers), false);
}

static void after_free(const struct registers *registers, uintptr_t token)
{
    (void)registers;
    end(token, false, true);
}

#define ALLOCATES(symbol, before)                                                                  \
    {                                                                                              \
        symbol, NULL, before, after_pointer, .tallies = HEAP                                       \
    }
#define TAKES(symbol)                                                                              \
    {                                                                                              \
        symbol, NULL, size_first, after_pointer, .tallies = HEAP, .stub = ARCH_HOOK_ALLOCATE       \
    }
#define RELEASES(symbol)                                                                           \
    {                                                                                              \
        symbol, NULL, before_free, after_free, .tallies = 1 << HWP_TALLY_FREES,                    \
                                               .stub = ARCH_HOOK_FREE                              \
    }

/* jemalloc's names have a prefix when it is linked into a Rust program, or into Redis. */
#define C_FUNCTIONS(prefix)                                                                        \
    TAKES(prefix "malloc"), ALLOCATES(prefix "calloc", size_product),                              \
        ALLOCATES(prefix "realloc", before_resize),                                                \
        ALLOCATES(prefix "aligned_alloc", size_second),                                            \
        {prefix "posix_memalign", NULL, size_third, after_status, .tallies = HEAP},                \
        RELEASES(prefix "free"), TAKES(prefix "mallocx"),                                          \
        ALLOCATES(prefix "rallocx", before_resize), RELEASES(prefix "dallocx"),                    \
        RELEASES(prefix "sdallocx")

#define NEW(tail) TAKES("_Znwm" tail), TAKES("_Znam" tail)
#define DELETE(tail) RELEASES("_ZdlPv" tail), RELEASES("_ZdaPv" tail)

const struct hook hooks_of_heap[] = {
    C_FUNCTIONS(""),
    C_FUNCTIONS("je_"),
    C_FUNCTIONS("_rjem_"),
    ALLOCATES("memalign", size_second),
    TAKES("valloc"),
    TAKES("pvalloc"),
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
    {0},
};
