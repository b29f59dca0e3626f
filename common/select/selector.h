/* selector: one item of HWPROF_FUNCS, taken apart. docs/selectors.md has the forms. */
#pragma once
#include "common/util/error.h"

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>

enum { SELECTOR_LENGTH_MAX = 4096 };

enum selector_kind { SELECTOR_EXACT, SELECTOR_GLOB, SELECTOR_EXPRESSION };

/*     !   ::   store::put   (int, char) const   [clone .isra.0]   @libstore.so
 *              |- path -|   |-- parameters -|          |clone|     |- module -|   */
struct selector {
    char *text; /* as typed, less the spaces around it */
    enum selector_kind kind;
    bool excludes, whole_path;
    char *body;       /* the text without !, quotes, slashes and module */
    char *path;       /* normalised by syntax_squeeze; NULL for an expression */
    char *parameters; /* these three are NULL when not given */
    char *clone;
    char *module;
    char *argument; /* the spec in a last " [arg SPEC]", or NULL; see argument_spec.h */
    regex_t *expression;
    /* Which change to a running process's selection brought it. An exclusion takes nothing away
     * that a later change has added. */
    unsigned change;
};

/* The length of the selector that `text` begins with: up to a comma outside brackets, quotes and
 * slashes, or the end. */
size_t selector_length(const char *text);

/* `text` is trimmed and not empty. On failure there is nothing to free. */
int selector_parse(struct selector *selector, const char *text, struct error *err);
void selector_free(struct selector *selector);
