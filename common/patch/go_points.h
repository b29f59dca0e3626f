/* go_points: how patched Go code calls into the core. The planner emits to this, and
 * preload/go/go.h serves it. Only for x86-64 and Go's register ABI.
 *
 * Go walks its own stacks, so no call is moved and no return address is changed. A trampoline has a
 * *point* wherever the core must run: a hole of GO_POINT_BYTES, which the host fills in. Control
 * enters at the hole's first byte and leaves after its last.
 *
 * At every point rsp points at the function's return address, rbp is the caller's, and r14 is the
 * running g. A point changes r12, r13, r15 and the flags, zeroes xmm15, and writes nothing to the
 * stack.
 *
 * The set's origins cover all of a trampoline, its holes too, and the islands. Each moved
 * instruction has one origin in PATCH_STATE_RELOCATED, which precedes any point there. A goroutine
 * that was preempted at an original address resumes at that origin; see preload/go/signals.h. Every
 * loop passes such a place. */
#pragma once
#include <stdint.h>

enum { GO_POINT_BYTES = 21 };

enum go_point_kind {
    GO_POINT_ENTRY, /* once for each call: after the stack check has passed, if there is one */
    GO_POINT_EXIT,  /* just before each ret or tail jump */

    /* Hooks. Each lies where GO_POINT_ENTRY would, and before that point if there are both. */
    GO_HOOK_SIGNAL,        /* runtime.sigtramp, which has the C ABI: r10 and r11 change instead */
    GO_HOOK_RESUME,        /* runtime.gogo, whose argument is at 8(%rsp) */
    GO_HOOK_PREEMPTED,     /* each exit of runtime.asyncPreempt2, and not of its ABI wrapper */
    GO_HOOK_END,           /* runtime.gdestroy, or where there is none runtime.goexit0 */
    GO_HOOK_STATUS,        /* runtime.casgstatus */
    GO_HOOK_PREEMPT,       /* runtime.preemptPark */
    GO_HOOK_COROUTINE,     /* runtime.coroswitch_m, from Go 1.22 on */
    GO_HOOK_SYSCALL_ENTER, /* runtime.reentersyscall and runtime.entersyscallblock */
    GO_HOOK_SYSCALL_EXIT,  /* runtime.exitsyscall */
    GO_HOOK_ASSIST_ENTER,  /* runtime.gcAssistAlloc */
    GO_HOOK_ASSIST_EXIT,   /* each exit of that function, where GO_POINT_EXIT would lie */
    /* Functions of which each allocation passes exactly one, with its size as the first argument:
     * runtime.mallocgc or, where malloc is specialized by size, mallocgcTiny*, mallocgcSmall* and
     * mallocgcLarge. */
    GO_HOOK_ALLOCATE,
    /* For the waits events. The last three run on g0, with the parked g as their argument. */
    GO_HOOK_SYSCALL,        /* syscall.Syscall and syscall.Syscall6 */
    GO_HOOK_LOCK_ENTER,     /* runtime.semacquire1, and the wait of a sync.Cond */
    GO_HOOK_LOCK_EXIT,      /* each exit of those */
    GO_HOOK_PARK,           /* runtime.gopark */
    GO_HOOK_PARKED_CHANNEL, /* runtime.chanparkcommit and runtime.selparkcommit */
    GO_HOOK_PARKED_SLEEP,   /* runtime.resetForSleep */
    GO_HOOK_PARKED_POLL,    /* runtime.netpollblockcommit */
    GO_POINT_KINDS
};

/* Before that, syscall.Syscall is in assembly, and begins with a call that leaves no room for a
 * point. GO_HOOK_SYSCALL is then in runtime.reentersyscall, which that call leads to. */
enum { GO_FIRST_MINOR_WITH_SYSCALL_IN_GO = 19 };

/* No Go function may be patched without these. The host asks for others as its events need them. */
enum {
    GO_HOOKS_REQUIRED =
        1 << GO_HOOK_SIGNAL | 1 << GO_HOOK_RESUME | 1 << GO_HOOK_PREEMPTED | 1 << GO_HOOK_END
};

struct go_point {
    uint64_t original; /* the address of the instruction that it precedes */
    uint32_t offset;   /* of its hole in the set's image */
    uint32_t function; /* an index into the set's functions */
    uint32_t kind, reserved;
};

/* Offsets that every supported Go has. The planner refuses a runtime where it cannot verify them.
 */
enum {
    GO_G_STACK_HI = 8,
    GO_G_M = 48,
    GO_M_G0 = 0,
    GO_GOBUF_SP = 0,
    GO_GOBUF_G = 16,
};

/* What differs between Go programs. */
struct go_layout {
    uint64_t async_preempt, async_preempt_end; /* the addresses of runtime.asyncPreempt */
    uint32_t minor_version;                    /* 0 in a set without Go code */
    int32_t g_tls_offset;                      /* the running g is at %fs:g_tls_offset */
    uint32_t goid_offset;                      /* in a g */
    uint32_t missing_hooks; /* mask of kinds that were asked for, exist, and could not be patched */
};
