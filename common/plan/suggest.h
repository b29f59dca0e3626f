/* suggest: the symbols that come closest to a selector that matches none. */
#pragma once
#include "common/elf/module.h"
#include "common/select/name.h"
#include "common/select/selector.h"

enum { SUGGESTIONS_MAX = 3, SUGGESTION_BYTES = 200 };

/* From the least informative to the most. */
enum clue {
    CLUE_NONE,
    CLUE_CONTAINS,    /* a function's name has the selector's in it */
    CLUE_TYPO,        /* it differs by a few letters */
    CLUE_SCOPE,       /* it has the name, in another scope */
    CLUE_OVERLOAD,    /* it has the qualified name, with other parameters */
    CLUE_IMPORT,      /* the selector matches an imported symbol */
    CLUE_DATA,        /* it matches a variable */
    CLUE_COLD,        /* it matches the cold part of a function */
    CLUE_GO_ASSEMBLY, /* a pattern matches a Go function in assembly */
    CLUE_GO_RUNTIME,  /* a pattern matches in Go's runtime */
    CLUE_ELSEWHERE,   /* it matches in a module that the selector does not apply to */
};

/* The best so far, which are all equally good. It starts as {0}. */
struct suggestions {
    enum clue clue;
    unsigned distance;
    const char *module; /* the path of the first's */
    size_t count;
    /* Up to CLUE_OVERLOAD, each is a selector that matches. */
    char names[SUGGESTIONS_MAX][SUGGESTION_BYTES];
};

/* `path` must outlive the suggestions. */
void suggest_from(struct suggestions *suggestions, const struct selector *selector,
                  const struct module *module, const char *path, struct name *scratch);
