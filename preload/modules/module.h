/* module: the program and its libraries, as the probe looks them up. Modules are never freed, and
 * one that is loaded again is used again. The lookups are safe in the probe. */
#pragma once
#include "hwp_format.h"

#include <stdbool.h>
#include <stddef.h>

struct site;

/* Its size is 0 while its module is not loaded. */
struct code_range {
    uintptr_t start, size;
};

struct module {
    struct module *next;
    const char *path, *build_id;
    uintptr_t load_bias;
    struct code_range extent;
    struct code_range *trusted; /* its code, less what walks its own frames */
    size_t trusted_count;
    uintptr_t unwind_resume; /* its _Unwind_Resume, if it has one */
    uint64_t load_ticks;
    hwp_ref record;

    struct site *sites; /* two for each function of its plan: the measured one, and the hook */
    size_t site_count;
    struct code_range trampolines;
    const void *identity; /* while it is loaded */
    bool is_seen;
};

extern struct module *module_list;

const struct module *module_find(uintptr_t address);

/* The range around a return address, or NULL when it must stay on the stack as it is. */
const struct code_range *module_find_trusted(uintptr_t address);

/* From now on every return address must stay as it is, for a reason that the user is given. */
void module_distrust_all(const char *reason);
extern const char *module_distrust_reason;

/* Empties its trusted ranges, which paths may have cached. */
void module_distrust(struct module *module);

/* Lists it in the recording, if there is one. */
void module_record(struct module *module);

static inline bool code_range_has(const struct code_range *range, uintptr_t address)
{
    return address - range->start < range->size;
}
