/* inlined_names: whether -f names a function that has no code of its own, for which only samples
 * can give a cost. */
#pragma once

/* The first such name, or NULL. It is sought in the process `pid`, or if that is 0, in `program`
 * and its libraries. DWARF is read only for a name that no symbol has. The caller frees it. */
char *inlined_names_find(const char *selectors, int pid, const char *program);
