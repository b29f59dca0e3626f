/* inlined_names: whether -f names a function that has no code of its own, for which only samples
 * can give a cost. */
#pragma once
#include <stdbool.h>

/* The first such name, or NULL. It is sought in the process `pid`, or if that is 0, in `program`
 * and its libraries. DWARF is read only for a name that no symbol has. The caller frees it.
 * `may_be_elsewhere` tells whether some name is nowhere in there. */
char *inlined_names_find(const char *selectors, int pid, const char *program,
                         bool *may_be_elsewhere);

/* Whether the program's own file has such a name. It is quick for one that never mentions any. */
bool inlined_names_are_in(const char *selectors, const char *program);
