/* unwind_rules: gets each module's unwind rules from the monitor, for native stacks; see
 * preload/unwind/walk.h. Only on the side stack. */
#pragma once
#include "common/util/error.h"
#include "preload/host/glibc/modules/phdr.h"

/* Whether the settings ask for any stacks. */
bool unwind_rules_are_wanted(void);

/* Has the session take stacks. Before any is taken; later calls do nothing. */
int unwind_rules_start(struct error *err);

/* Notes where the unwind tables of a newly loaded module lie. */
void unwind_rules_note(struct module *module, const struct loaded *loaded);

/* Gets the rules of each loaded module that has none. Stacks are cut in a module for which that
 * fails, and the recording says why. Does nothing until `measures` has once been true, so a process
 * in which no selector matches pays nothing. */
void unwind_rules_fetch(bool measures);
