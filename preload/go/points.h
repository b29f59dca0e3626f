/* points: the code between a point and the probe, which arch/<cpu>/ implements.
 *
 * A point passes a *target*: the address of its site or its go_hook, with a tag in the low bits.
 * Either begins with the address of the stub to jump to. */
#pragma once
#include "preload/code/site.h"
#include "preload/go/worker.h"

enum go_target_tag {
    GO_TARGET_ENTRY,
    GO_TARGET_EXIT,
    GO_TARGET_HOOK,
    GO_TARGET_STEPPED_EXIT, /* the assembly has claimed the thread and taken the reading */
    GO_TARGET_TAGS
};

struct go_hook {
    arch_stub *stub;
    void (*run)(struct worker *worker);
};

static inline enum go_target_tag go_target_tag(uintptr_t target)
{
    return (enum go_target_tag)(target % GO_TARGET_TAGS);
}

static inline void *go_target_object(uintptr_t target)
{
    return (void *)(target - target % GO_TARGET_TAGS);
}

/* Takes the fast path if no event is read at each call. Otherwise it saves the registers in the
 * worker, and calls go_dispatch on the worker's stack. */
arch_stub arch_go_point;

/* For calibration. Calls a function `count` times as the goroutine `g`. With a site it has an entry
 * and an exit point. With NULL it only returns. */
void arch_go_call_dummy(uintptr_t g, struct site *site, unsigned count);

/* The number and the arguments of the system call that Go's assembly is about to make, given the
 * `pc` and `sp` with which it has entered the runtime. NULL for other callers, such as cgo. */
const uintptr_t *arch_go_system_call_words(uintptr_t pc, uintptr_t sp);
