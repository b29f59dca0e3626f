/* usual_wait: which lock or file a part of the gap was spent waiting for.
 *
 * Only a function's slowest few calls keep their waits. Those of the explained function may all
 * have another cause, so each function on the path is asked, from the innermost on. */
#pragma once
#include "analyzer/stats/explain/gap_tree.h"

/* The longest wait for the lock or file that has the most time among the kept waits of the leaf's
 * kind and path. NULL if there is none. */
const struct profile_wait *usual_wait_find(const struct gap_leaf *leaf);
