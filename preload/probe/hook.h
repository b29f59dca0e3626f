/* hook: a function of the host whose calls the library must see, such as fork or malloc.
 *
 * It is patched like a measured function, not interposed by name. So calls from inside libc are
 * seen too, and the library exports nothing that could replace a host's symbol. Handlers must be
 * safe in the probe (see probe.h), and do not run for the library's own calls. */
#pragma once
#include "preload/code/module_map.h"
#include "preload/probe/stubs.h"

#define HOOK_LIBC "libc[.-]*"

struct hook {
    const char *symbol;
    const char *module; /* a glob, or NULL for any */
    /* Returns a token for `after`, or 0 to let the function run without `after`. */
    uintptr_t (*before)(struct registers *registers);
    /* Not for a function with arguments on the stack. */
    void (*after)(const struct registers *registers, uintptr_t token);
    uint32_t software_counters; /* if the hook exists only to feed software counters: their mask */
    bool serves_unwinders;      /* so it must stay until no stack has a thunk */
    arch_stub *stub;            /* a stub to use instead of arch_hook, or NULL */
    /* Runs on the side stack once the hook is in place. Without `before`, it is only located. */
    void (*found)(struct module *module, uintptr_t address);
    /* With the stub arch_wrap: runs instead of the function, also for the library's own calls. */
    int (*wrap)(uintptr_t first, uintptr_t second, uintptr_t third, const struct site *site);
};

/* For arch_hook. */
uintptr_t hooks_before(const struct site *site, struct registers *registers);
void hooks_after(const struct hook *hook, const struct registers *registers, uintptr_t token);

/* For arch_system_call and arch_point. Such a hook's `before` also runs for the library's own
 * calls, and returns whether it has made the system call and set the result. */
uintptr_t hooks_system_call(const struct site *site, struct registers *registers);
