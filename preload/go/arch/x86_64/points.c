#include "preload/go/points.h"

#include "preload/go/arch/x86_64/offsets.h"
#include "preload/go/go.h"
#include "preload/go/hooks.h"

#include <string.h>

#define AT(name, type, member) _Static_assert((name) == offsetof(struct type, member), #name)

_Static_assert(G_STACK_HI == GO_G_STACK_HI, "G_STACK_HI");
_Static_assert(G_M == GO_G_M, "G_M");
_Static_assert(TAG_EXIT == GO_TARGET_EXIT, "TAG_EXIT");
_Static_assert(TAG_HOOK == GO_TARGET_HOOK, "TAG_HOOK");
_Static_assert(TAG_STEPPED_EXIT == GO_TARGET_STEPPED_EXIT, "TAG_STEPPED_EXIT");
_Static_assert(NODE_IS_RECURSIVE == HWP_NODE_RECURSIVE, "NODE_IS_RECURSIVE");
AT(WORKER_M, worker, m);
AT(WORKER_NEXT, worker, next);
AT(WORKER_SP, worker, sp);
AT(WORKER_REGISTERS, worker, registers);
AT(WORKER_G, worker, g);
AT(WORKER_GOROUTINE, worker, goroutine);
AT(WORKER_THREAD, worker, thread);
AT(WORKER_SLOW_PATHS, worker, slow_paths);
AT(WORKER_THREAD_SLOW_PATHS, worker, thread_slow_paths);
AT(WORKER_INNER_TICKS, worker, inner_ticks);
AT(WORKER_OUTER_TICKS, worker, outer_ticks);
AT(WORKER_THREAD_POINTER, worker, thread_pointer);
AT(WORKER_FAST_THREAD, worker, fast_thread);
AT(WORKER_CLOCK_ORIGIN, worker, clock.origin);
AT(WORKER_OWES_PREEMPTION, worker, owes_preemption);
AT(WORKER_OFFSET, worker, offset);
AT(GOROUTINE_WORKER, goroutine, worker);
AT(GOROUTINE_TOP, goroutine, top);
AT(GOROUTINE_CALLS, goroutine, calls);
AT(GOROUTINE_CALLS_BYTES, goroutine, calls_bytes);
AT(GOROUTINE_POSITION, goroutine, position);
AT(GOROUTINE_VALUE, goroutine, value);
AT(CALL_NODE, go_call, node);
AT(CALL_FUNCTION, go_call, function);
AT(CALL_THREAD, go_call, thread);
AT(CALL_START_TICKS, go_call, start_ticks);
AT(CALL_DEPTH, go_call, depth);
AT(CALL_NODE_REF, go_call, node_ref);
AT(CALL_OUTERMOST, go_call, outermost);
AT(CALL_FLAGS, go_call, flags);
AT(CALL_START, go_call, start);
AT(STATE_CALL_BYTES, go_state, call_bytes);
AT(STATE_HAS_ASSEMBLY_PATH, go_state, has_assembly_path);

arch_stub arch_go_signal;

/*     movabs $target, %r13       for the signal handler, which has the C ABI, r11
 *     lea    1f(%rip), %r12      and r10
 *     jmp    *-tag(%r13)
 *  1: */
void go_emit_point(uint8_t *hole, enum go_point_kind kind, struct site *site)
{
    enum { TARGET_AT = 2, TAG_AT = 20 };
    static const uint8_t usual[GO_POINT_BYTES] =
        "\x49\xbd........\x4c\x8d\x25\x04\0\0\0\x41\xff\x65.",
                         of_signal[GO_POINT_BYTES] =
                             "\x49\xbb........\x4c\x8d\x15\x04\0\0\0\x41\xff\x63.";
    static const struct go_hook signal_hook = {.stub = arch_go_signal};

    const void *object = site;
    enum go_target_tag tag = kind == GO_POINT_ENTRY  ? GO_TARGET_ENTRY
                             : kind == GO_POINT_EXIT ? GO_TARGET_EXIT
                                                     : GO_TARGET_HOOK;
    if (tag == GO_TARGET_HOOK)
        object = kind == GO_HOOK_SIGNAL ? &signal_hook : &go_hooks[kind];
    else
        site->stub = arch_go_point;
    memcpy(hole, kind == GO_HOOK_SIGNAL ? of_signal : usual, GO_POINT_BYTES);
    memcpy(hole + TARGET_AT, &(uintptr_t){(uintptr_t)object + tag}, sizeof(uintptr_t));
    hole[TAG_AT] = (uint8_t)-tag;
}

const uintptr_t *arch_go_system_call_words(uintptr_t pc, uintptr_t sp)
{
    static const char loads[] = "\x48\x8b\x7c\x24\x10"  /* mov 0x10(%rsp), %rdi */
                                "\x48\x8b\x74\x24\x18"; /* mov 0x18(%rsp), %rsi */
    return memcmp((const void *)pc, loads, sizeof loads - 1) ? NULL : (const uintptr_t *)sp + 1;
}
