/* go_candidates: the Go functions of a module that a selector matches. */
#pragma once
#include "common/plan/candidates.h"
#include "common/plan/go_code.h"

/* Appends to `candidates`. `reaches` says of each selector whether it applies to the module. Lists
 * of selectors go into `memory`. Returns 0 or -ENOMEM. */
int go_candidates_find(struct candidates *candidates, const struct selectors *selectors,
                       const bool *reaches, const struct go_code *go, struct objalloc *memory);
