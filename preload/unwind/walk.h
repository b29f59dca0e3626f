/* walk: takes the native stack of a measured call, for HWPROF_STACKS.
 *
 * Optimised code has no frame pointers, so a walk needs each module's .eh_frame. But a walk runs in
 * the probe: perhaps in a signal handler, with libc's locks held, or in a sandbox that allows no
 * socket. It can neither call libunwind nor ask the monitor. So the work is split:
 *
 * 1. When a module is loaded, the host sends its .eh_frame to the monitor. There libunwind reduces
 *    it to sorted rows, each with a rule such as "the caller's stack pointer is rsp + 40, and the
 *    return address lies at rsp + 32" (preload/monitor/unwind, common/control/unwind_rule.h).
 * 2. A walk finds the rule for each frame (rule_cache.h) and applies it.
 *
 * Tables can be wrong and stacks corrupt, so each load is checked (os/safe_read.h). A walk never
 * guesses: it stops where it has no rule, and where a whole table is missing it marks the stack as
 * cut. */
#pragma once
#include "hwprof/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The caller's registers at the moment when a measured function returns. */
struct walk_origin {
    uintptr_t pc, sp;
    uintptr_t frame; /* rbp, x29 */
    uintptr_t base;  /* rbx, x19 */
    /* For Go, which has no unwind tables and keeps frame pointers: where its stack ends. Else 0. */
    uintptr_t frames_end;
    uintptr_t link;   /* x30, if the origin may lie in a leaf function; else 0 */
    size_t depth_max; /* 0 for HWP_STACK_DEPTH */
};

struct walker {
    uint64_t hidden_start, hidden_size; /* the library's own code */
    /* If *ip lies in a thunk, changes *ip and *sp to those of the thunk's caller and returns true.
     */
    bool (*leave_thunk)(uint64_t *ip, uint64_t *sp);
};

/* Stores return addresses, `origin->pc` first and none of the library's own, and returns how many.
 * Sets *is_cut if the stack ends in code whose table is missing. Safe in the probe. */
size_t walk_stack(const struct walker *walker, const struct walk_origin *origin,
                  uint64_t addresses[HWP_STACK_DEPTH], bool *is_cut);
