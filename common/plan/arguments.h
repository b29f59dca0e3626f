/* arguments: what the probe is to keep of the calls of each function in a plan. */
#pragma once
#include "common/patch/argument.h"
#include "common/plan/plan.h"

/* By the index of a function in the plan: its arguments, or NULL. The array is NULL if no selector
 * asks for any, and when out of memory. */
struct arguments **arguments_plan(const struct planner *planner, const struct plan_request *request,
                                  const struct plan *plan);
void arguments_free(struct arguments **arguments, const struct plan *plan);
