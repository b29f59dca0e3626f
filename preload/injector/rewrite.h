/* rewrite: writes patches into a process that stands still.
 *
 * Writes that follow each other in one page are made together. The injector's death cannot split
 * that, so the process still sees only the states that lie between two single writes. */
#pragma once
#include "common/control/message.h"
#include "preload/injector/process.h"

/* Takes the groups of patch_writes that end a reply to JOB_SWITCH; see common/control/agent.h. */
void rewrite_groups(const struct process *process, struct message *reply);
