/* match: whether one selector matches one function, or one module. */
#pragma once
#include "common/select/name.h"
#include "common/select/selector.h"

enum match {
    MATCH_NONE,
    MATCH_PATTERN, /* a glob or an expression fits */
    MATCH_NAME,    /* the path, or a tail of it */
    MATCH_SYMBOL,  /* this very symbol, with its suffix */
};

/* Ignores the selector's module. It may shorten name->parameters. */
enum match match_name(const struct selector *selector, struct name *name);

/* Whether `pattern`, which is what follows @, fits a file's path or name. "libc" and "libc.so"
 * both fit libc.so.6. */
bool match_module(const char *pattern, const char *path);

/* The same, for a file that has a second path through a link. Either path may be NULL. */
bool match_either_module(const char *pattern, const char *path, const char *alias);

/* Whether the file is the loader or a C or C++ runtime, which patterns skip. */
bool match_is_runtime(const char *path);
