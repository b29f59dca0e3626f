/* inline_calls: adds to a plan the system call instructions that may install a seccomp filter. */
#pragma once
#include "common/plan/plan.h"
#include "common/plan/runtime.h"

/* Does nothing unless the request has the hook PLAN_SYSTEM_CALL or HOOK_BEFORE_WAIT. The plan's
 * image needs only its segments. Returns 0 or -ENOMEM. */
int inline_calls_add(struct plan *plan, const struct plan_request *request,
                     const struct module *module, const struct runtimes *runtimes);
