/* inlined_names: whether -f names a function that has no code of its own, for which only samples
 * can give a cost. */
#pragma once
#include <stdbool.h>

/* Such names, one on each line, or NULL. They are sought in the process `pid`, or if that is 0, in
 * `program` and its libraries. DWARF is read only for a name that no symbol has. The caller frees
 * the text. `may_be_elsewhere` tells whether some name is nowhere in there. */
char *inlined_names_find(const char *selectors, int pid, const char *program,
                         bool *may_be_elsewhere);

/* Whether the program's own file has such a name. It is quick for one that never mentions any. */
bool inlined_names_are_in(const char *selectors, const char *program);

/* Prints the injector's messages to standard error. The injector reads no DWARF, and says of each
 * of `names` that it matches nothing; those lines are put right. `names` may be NULL. */
void inlined_names_print_messages(const char *messages, const char *names);
