#include "preload/probe/stubs.h"

#include "preload/probe/fork_guard.h"
#include "preload/probe/tls.h"

#include <string.h>

arch_stub arch_exit;

/* In fast_path.S. */
enum { COUNTERS_MAX = 4, FIRST_EVENT_MAX = 3 };
extern const struct fast_path {
    arch_stub *enter, *exit;
} arch_fast_paths[1 + COUNTERS_MAX * (FIRST_EVENT_MAX + 1)];

/* Where each thunk goes once its function has returned. */
arch_stub *arch_exit_stub = arch_exit;

arch_stub *arch_use_fast_path(unsigned counters, unsigned first_event)
{
    if (counters > COUNTERS_MAX)
        return arch_enter;
    unsigned first = first_event > FIRST_EVENT_MAX ? 0 : first_event;
    const struct fast_path *path =
        &arch_fast_paths[counters ? 1 + (counters - 1) * (FIRST_EVENT_MAX + 1) + first : 0];
    arch_exit_stub = path->exit;
    return path->enter;
}

void arch_leave_fast_path(void)
{
    arch_exit_stub = arch_exit;
}

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

#define PUT(at, bytes) put(at, bytes, sizeof(bytes) - 1)

/* The red zone holds nothing live at a function's entry, and signal handlers leave it alone.
 *
 *              mov    %r11, -8(%rsp)
 *              movabs $fork_guard, %r11        | only under a budget. In the child of a fork
 *              cmpb   $0, (%r11)               | the guard is zero, and the skip counters
 *              je     0f                       | are still the parent's
 *              mov    %fs:skip_counters, %r11  |
 *              decq   left(%r11)               |
 *              jns    1f                       |
 *     0:       movabs $site, %r11
 *              jmp    *(%r11)
 *     1:       incq   calls(%r11)              |
 *     resume:  mov    -8(%rsp), %r11
 *
 * At a point the red zone may be live and r11 is not, so the first and the last are left out. */
struct entry_stub arch_emit_entry_stub(uint8_t *code, const struct site *site, int skip_index)
{
    enum { COUNTDOWN_BYTES = 18, TO_STUB_BYTES = 13 };
    skip_index = arch_entry_stub_skips() ? skip_index : -1;
    bool is_point = site && site->stub == arch_point; /* NULL asks for the largest size */
    uint8_t *at = is_point ? code : PUT(code, "\x4c\x89\x5c\x24\xf8");
    if (skip_index >= 0) {
        int32_t skip_counters = (int32_t)((char *)&tls.skip_counters - (char *)thread_pointer());
        int32_t left = skip_index * (int32_t)sizeof(struct hwp_skip_counter);
        at = put(PUT(at, "\x49\xbb"), &(uintptr_t){(uintptr_t)&fork_guard}, sizeof(uintptr_t));
        at = put(PUT(at, "\x41\x80\x3b\x00\x74"), &(uint8_t){COUNTDOWN_BYTES}, 1);
        at = put(PUT(at, "\x64\x4c\x8b\x1c\x25"), &skip_counters, sizeof skip_counters);
        at = put(PUT(at, "\x49\xff\x8b"), &left, sizeof left);
        at = put(PUT(at, "\x79"), &(uint8_t){TO_STUB_BYTES}, 1);
    }
    at = put(PUT(at, "\x49\xbb"), (const void *)&site, sizeof(void *));
    at = PUT(at, "\x41\xff\x23");
    if (skip_index >= 0) {
        int32_t calls = skip_index * (int32_t)sizeof(struct hwp_skip_counter) +
                        (int32_t)offsetof(struct hwp_skip_counter, calls);
        at = put(PUT(at, "\x49\xff\x83"), &calls, sizeof calls);
    }
    uint32_t resume = (uint32_t)(at - code);
    at = is_point ? at : PUT(at, "\x4c\x8b\x5c\x24\xf8");
    return (struct entry_stub){.size = (uint32_t)(at - code), .resume = resume};
}

bool arch_entry_stub_skips(void)
{
#ifdef HWPROF_INJECTED
    return false; /* its thread-local variables are out of a stub's reach */
#else
    return true;
#endif
}

void arch_emit_nops(uint8_t *code, size_t size)
{
    memset(code, 0x90, size);
}
