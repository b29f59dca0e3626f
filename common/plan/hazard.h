/* hazard: functions whose names say that they do not keep to the calling convention. The patcher
 * finds many of them by what they do, but it cannot see into the kernel or through a pointer. */
#pragma once
#include "common/patch/patch.h"

struct hazard {
    enum patch_verdict verdict;
    const char *reason;
    bool passes_to_callers; /* a function that ends by jumping to it has the hazard too */
};

/* NULL for an ordinary function. `runtimes` is a mask of those in its module. */
const struct hazard *hazard_of(const char *symbol, unsigned runtimes);
