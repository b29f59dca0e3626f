/* emit: turns a route into bytes. patch_emit, in patch.h, is its other half. */
#pragma once
#include "common/patch/patch.h"

/* Builds a route on trial, to fill in its moved_size and one_instruction. False if it cannot be
 * built at any address. */
bool emit_measure(const struct code_image *image, uint64_t start, struct patch_route *route);
