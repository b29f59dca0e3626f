/* budget_children: holds the budget over short-lived forks. Safe in the probe.
 *
 * A recording costs a child milliseconds however short its life: a file, and the first calls of
 * each function. So a process and its forks share a debt. A child that ends adds what its recording
 * has cost, and takes off what the budget allowed it. While there is a debt, a new child is
 * *deferred*: it passes over all calls, and makes no recording until its own CPU time pays for one.
 * Children that live long run up no debt, and so defer no other.
 *
 * The parent decides, and marks its recording with HWP_HEADER_CHILDREN_DEFERRED before it forks. No
 * child is deferred once the user has named a function, whose count must stay exact. */
#pragma once
#include "preload/probe/state.h"

/* Around a fork by libc: in the parent before it, and in the child after session_forked. */
void budget_children_before_fork(struct recording *recording);
void budget_children_after_fork(void);

/* In PHASE_FORKED: whether the call goes uncounted. */
bool budget_children_pass_over(const struct site *site);

/* The child of a fork has got its recording. */
void budget_children_adopt(struct recording *recording);

/* The process is about to exit. */
void budget_children_end(const struct probe *probe);

/* For a detach. */
void budget_children_close(void);
