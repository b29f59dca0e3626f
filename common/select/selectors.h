/* selectors: a whole list, as in HWPROF_FUNCS. docs/selectors.md has the forms.
 *
 * Users name functions as their source spells them, while a symbol table has mangled names, clones
 * and split parts, often hundreds of thousands of them. The steps from one to the other:
 * - selectors.c splits the list and reads each @FILE. selector.c parses one item, and spelling.c
 *   rewrites its types as the demangler spells them.
 * - prefilter.c picks the selectors that a symbol could match, without demangling it.
 * - name.c demangles a symbol that has candidates, with libiberty or else itanium.cc, and splits
 *   the result into its path and its parameters.
 * - match.c compares one selector with one name.
 *
 * The prefilter may give a selector that does not match, but never omits one that does. Symbols and
 * selectors are untrusted, so demangling and compiling a regular expression are bounded in time and
 * memory. A list serves one thread at a time. */
#pragma once
#include "common/select/selector.h"

enum { SELECTORS_MAX = 100000, SELECTORS_PATTERN_MAX = 1000 };

struct selectors {
    struct selector *items; /* in the user's order; none twice */
    size_t count;
    struct name *scratch;
};

/* Reads each @FILE. A bad selector is reported through `warn` and left out, and the others stay.
 * Returns the number of warnings, or -ENOMEM. Free the list in either case. */
int selectors_parse(struct selectors *selectors, const char *text,
                    void (*warn)(void *context, const char *text), void *context);

/* Where selectors come from, for a caller that parses them on behalf of another process. */
struct selectors_source {
    const char *text; /* as in HWPROF_FUNCS; may be NULL */
    const char *const
        *singles; /* more of them, each the text of a selector that was parsed before */
    size_t single_count;
    const unsigned *changes; /* of the singles, or NULL for 0 */
    void (*warn)(void *context, const char *text);
    /* Opens an @FILE as open() would. NULL is selector_file_open. */
    int (*open_file)(void *context, const char *path);
    void *context;
};

int selectors_parse_from(struct selectors *selectors, const struct selectors_source *source);
void selectors_free(struct selectors *selectors);

/* Whether the list selects a function that is already known, as in a recording. `symbol` may be any
 * name, and `module` NULL. Patterns match in the runtimes too, and a list of only exclusions
 * selects everything else. */
bool selectors_pick(const struct selectors *selectors, const char *symbol, const char *module);
/* The same, in a module that has a second path through a link. `alias` may be NULL. */
bool selectors_pick_aliased(const struct selectors *selectors, const char *symbol,
                            const char *module, const char *alias);
/* The same, by a demangled name and in an unknown module. */
bool selectors_pick_text(const struct selectors *selectors, const char *text);
