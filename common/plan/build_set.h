/* build_set: from a module's plan to its patch set. It touches no process. */
#pragma once
#include "common/patch/argument.h"
#include "common/patch/patch_set.h"
#include "common/plan/plan.h"

struct build_request {
    uint64_t load_bias;
    uint32_t probe_stub_bytes, hook_stub_bytes;
    const struct plan_hook *hooks;      /* the same as in the plan_request */
    struct arguments *const *arguments; /* from arguments_plan; may be NULL */
};

/* The most room that the trampolines take. */
size_t build_set_room(const struct plan *plan, const struct build_request *request);

/* `trampolines` is the address of that much room, or 0 when there is none. Returns 0 or -ENOMEM.
 * Free the set in either case. */
int build_set(struct patch_set *set, const struct plan *plan, const struct build_request *request,
              uint64_t trampolines);
void build_set_free(struct patch_set *set);
