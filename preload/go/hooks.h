/* hooks: what the probe does at its points in Go's runtime; see common/patch/go_points.h.
 *
 * They run for every goroutine, so each returns early for one that has no open call. A hook lies at
 * the entry of its function, and so is done with a goroutine before Go lets another thread have it.
 */
#pragma once
#include "preload/go/points.h"

/* By kind, for each hook that goes through arch_go_point. */
extern const struct go_hook go_hooks[GO_POINT_KINDS];
