/* bodies: gives the name of a source function to the code that the compiler moved out of it.
 *
 * The symbol of a Rust `async fn` only builds a future, and that of a C++ coroutine, its ramp,
 * makes a frame. The work is in a body with another symbol (common/select/body_name.h), which a
 * selector also matches by its owner's name. So do the outlined bodies of OpenMP regions.
 *
 *     Rust     the body has the row, and the function that builds the future is not patched
 *     C++      the body has the row, and the ramp counts as a part of it
 *     OpenMP   each region has a row beside its function's
 *
 * Both steps return 0 or -ENOMEM. */
#pragma once
#include "common/plan/candidates.h"

/* Before choose_functions: removes ordinary closures that matched only by their owner's name, and
 * functions that only build a future. Names the bodies that are left. */
int bodies_sift(struct candidates *candidates, const struct module *module,
                const struct code_image *image, struct objalloc *memory);

/* Once the functions are chosen: gives each its role, and adds the regions that have no owner in
 * their name and the functions that the probe must watch. */
int bodies_assign(struct plan *plan, struct planner *planner, const struct module *module,
                  struct objalloc *memory);

/* Whether a module that has nothing selected must still be searched for functions to watch. */
bool bodies_watch_allocator(const struct planner *planner, const struct module *module);
