/* stacks: native stacks of measured calls, for HWPROF_STACKS.
 * A walk applies one rule a frame (rules.h), and checks each address that it loads (readable.h). */
#pragma once
#include "common/base/error.h"
#include "hwp_format.h"

#include <stddef.h>
#include <stdint.h>

/* The caller of a measured function, as that function returns to it. */
struct stacks_origin {
    uintptr_t pc, sp;
    uintptr_t frame;  /* rbp, x29 */
    uintptr_t record; /* rbx, x19 */
};

/* Once, before any call is measured. It runs aside (base/aside.h), and may load libraries. */
int stacks_start(struct error *err);

/* Stores return addresses, `origin->pc` first and none of the library's own, and returns how many.
 *
 * Safe in the probe. At a code address that is new to it, it goes aside on the stack that ends at
 * `side_stack_end`. It takes no lock that the host can hold. */
size_t stacks_take(const struct stacks_origin *origin, void *side_stack_end,
                   uint64_t addresses[HWP_STACK_DEPTH]);

/* A module was unloaded, or this process is the child of a fork. */
void stacks_forget_code(void);
void stacks_forked(void);
