/* ifunc: from the resolvers that IFUNC symbols name to the code that calls reach. */
#pragma once
#include "common/plan/claims.h"

/* Moves each claim on an IFUNC to the code that its resolver picks. Where the resolver cannot be
 * asked, there is a claim on each function that it could pick. Returns 0 or -ENOMEM. */
int ifunc_resolve(struct claims *claims, const struct plan_request *request,
                  const struct module *module, const struct code_image *image);
