/* ancestors: this process's lineage; see common/control/lineage.h. Only on the side stack. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Takes the lineage that `text` begins with. */
void ancestors_inherit(const char *text);

/* Adds this process, unless it is there already. Returns whether the lineage has changed. */
bool ancestors_add_self(void);

/* Whether ancestors_add_self has nothing to do. Safe in a hook. */
bool ancestors_have_self(void);

const char *ancestors_lineage(void);
