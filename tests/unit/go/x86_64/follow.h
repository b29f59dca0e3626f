/* follow: checks a Go patch without running it, and with none of the planner's own reasoning. It
 * walks every path of the original and of the patched code side by side. */
#pragma once
#include "common/go/patch.h"

/* NULL if both run the same instructions, calls stay at their addresses, each path passes one entry
 * point and one exit point, and the origins are right. Otherwise what is wrong. */
const char *follow_patch(const struct code_image *image, const struct go_patch *patch,
                         struct code_span code, uint32_t deferreturn);
