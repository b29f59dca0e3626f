/* stacks: takes the native stacks of measured calls, for HWPROF_STACKS, and keeps totals by stack.
 */
#pragma once
#include "preload/code/module_map.h"
#include "preload/probe/state.h"
#include "preload/unwind/walk.h"

/* Once, before any call is measured. Returns false when out of memory. */
bool stacks_start(struct probe *probe, struct code_range own_code);

/* As walk_stack, through the probe's thunks. */
size_t stacks_walk(const struct walk_origin *origin, uint64_t addresses[HWP_STACK_DEPTH],
                   bool *is_cut);

uint64_t stacks_hash(const uint64_t *addresses, size_t depth, bool is_cut);
