/* abi_check: tells whether a function departs from the calling convention in a way that makes it
 * unsafe to call through a thunk, which gives it a different return address.
 *
 * It follows the function's direct branches and tail calls, for a bounded number of instructions.
 * It looks for a use of the return address or of the caller's frame. It guesses at jump tables. */
#pragma once
#include "common/patch/patch.h"

/* Working memory, for one thread. Release it with free(). NULL when out of memory. */
struct abi_walk *abi_walk_new(void);

/* Sets *reason to static text for the user, or to NULL when the function can be measured.
 * Code that the decoder does not know may do anything. In the function itself it may even branch
 * into the patch, so that function is refused. */
enum patch_verdict abi_check(struct abi_walk *walk, const struct code_image *image,
                             struct code_span function, const char **reason);
