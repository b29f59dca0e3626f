/* lengths: keeps a difference in how long the sides were measured out of their change.
 *
 * A whole run of a program does a fixed amount of work. But a user picks how long an attach, a
 * window or a changed selection lasts, and a sum such as the number of calls may follow from that
 * alone. The recordings do not say whether the load was a fixed rate, which calls for comparing
 * sums per second, or a fixed amount, which calls for comparing them as they are. So both changes
 * are worked out, and the smaller one counts. */
#pragma once
#include "analyzer/stats/diff/matching.h"

/* Fills in `measured_ns` and `lengths_differ`. */
void lengths_compare(const struct match *match, struct compared_function *function);

/* Fills in a finding's `change`, `runs`, `is_scaled` and `is_ambiguous`, for its `measure`. False
 * when a side has no figure. */
bool lengths_find_change(const struct match *match, const struct compared_function *function,
                         enum statistic statistic, struct finding *finding);

/* Replaces the finding's change by that of the sums scaled to one length, if that is smaller. */
void lengths_take_smaller(struct finding *finding, struct change scaled);
