/* route: which instructions of a Go function move, and where their doors and islands lie. */
#pragma once
#include "common/go/body.h"

/* Marks the steps that move so that the entry, and each exit if `with_exits`, can have points.
 * False when some door would have no room. It may be called again. */
bool go_route_find(struct go_body *body, bool with_exits);

/* The size of the jump that is written over a step, or 0. A short one leads to `island`. */
uint8_t go_route_door_size(const struct go_body *body, uint32_t index);
