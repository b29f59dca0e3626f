/* install: gives a module's patch set its sites and entry stubs, and applies it. Only on the side
 * stack, with the modules' lock.
 *
 * A function that is both measured and hooked has the probe's stub first, so the hook's work falls
 * inside the measured call. Each selected function that is left alone gets a note. */
#pragma once
#include "common/control/message.h"
#include "preload/code/site.h"
#include "preload/host/glibc/modules/plan_request.h"

struct installation {
    struct module *module;
    struct loaded loaded;
    struct module_plan plan; /* zeroed when the module is not searched */
    bool measures;           /* if false, only hooks are installed */
    bool is_running;         /* its functions may have open calls */

    struct module_code code; /* takes the plan's trampolines, and goes to the module */
    const char *failure;     /* why nothing can be patched, or NULL */
    const char *go_failure;  /* why no Go function can be, or NULL */
};

/* All of it at once, for a module whose code is not running. */
void install(struct installation *installation);

/* The steps for one whose code is; see common/control/agent.h.
 *
 * install_prepare writes the trampolines. install_list_changes adds an agent_function to `list` for
 * each function that would be added or removed, and returns how many. install_switch, while the
 * other threads are stopped and once the caller has taken the module's old code away, adds the
 * groups of writes to `writes`. install_check notes those that were not written. */
void install_prepare(struct installation *installation);
size_t install_list_changes(const struct installation *installation, struct message *list);
void install_switch(struct installation *installation, uint64_t ticks, struct message *writes);
void install_check(const struct installation *installation);

/* Whether its plan has a hook by which unwinders find the injected core. */
bool install_serves_unwinders(const struct installation *installation);

/* Whether a function's jump is to be written at this address. */
bool install_has_jump_at(const struct installation *installation, uintptr_t address);

/* For a module that is gone. */
void install_forget(struct module *module);

static inline bool has_probe_stub(const struct patch_function *function)
{
    return function->write_count &&
           (function->probe_stub != function->hook_stub || function->flags & PATCH_GO_PROBED);
}
