#include "common/select/match.h"

#include "common/select/go_name.h"
#include "common/select/spelling.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

/* Template arguments count only where the selector gives them. */
static bool same_path(const char *wanted, const char *path)
{
    while (*path) {
        size_t length = (size_t)(syntax_next(path) - path);
        if (*wanted && (size_t)(syntax_next(wanted) - wanted) == length &&
            !memcmp(wanted, path, length))
            wanted += length;
        else if (*wanted == '<' || (*path != '<' && *path != ' '))
            return false;
        path += length;
    }
    return !*wanted;
}

static bool fits_a_tail(const struct selector *selector, const char *path)
{
    for (const char *tail = path; tail; tail = syntax_next_scope(tail)) {
        if (selector->kind == SELECTOR_GLOB ? !fnmatch(selector->path, tail, 0)
                                            : same_path(selector->path, tail))
            return true;
        if (selector->whole_path || (selector->kind == SELECTOR_GLOB && *selector->path == '*'))
            break;
    }
    return false;
}

static bool fits_a_path(const struct selector *selector, const struct name *name)
{
    bool differ = strcmp(name->plain, name->path);
    return fits_a_tail(selector, name->path) || (differ && fits_a_tail(selector, name->plain)) ||
           (*name->attached && fits_a_tail(selector, name->attached));
}

/* Without qualifiers, a selector matches the const overload too. */
static bool same_parameters(const char *wanted, struct name *name)
{
    if (!*name->parameters)
        return !strcmp(wanted, "()");
    spelling_shorten(name->parameters);
    if (wanted[strlen(wanted) - 1] == ')')
        return syntax_starts_with(name->parameters, wanted);
    return !strcmp(name->parameters, wanted);
}

static bool equals(const char *text, const char *bytes, size_t length)
{
    return !strncmp(text, bytes, length) && !text[length];
}

static bool expression_fits(const struct selector *selector, const struct name *name)
{
    const regex_t *expression = selector->expression;
    if (!regexec(expression, name->path, 0, NULL, 0))
        return true;
    if (!name->demangled)
        return false;
    if (*name->attached && strchr(selector->body, '@') &&
        !regexec(expression, name->attached, 0, NULL, 0))
        return true;
    /* Parameters and mangled text are searched only on request: they hold other names. */
    if (strstr(selector->body, "\\(") && !regexec(expression, name->text, 0, NULL, 0))
        return true;
    if (name_is_mangled(selector->body + (*selector->body == '^')))
        return !regexec(expression, name->symbol, 0, NULL, 0);
    return strcmp(name->plain, name->path) && !regexec(expression, name->plain, 0, NULL, 0);
}

enum match match_name(const struct selector *selector, struct name *name)
{
    if (selector->kind == SELECTOR_EXPRESSION)
        return expression_fits(selector, name) ? MATCH_PATTERN : MATCH_NONE;

    if (!name->demangled && go_name_is_certain(name->symbol))
        return go_name_match(selector, name->symbol);

    const struct name_extent *extent = &name->extent;
    bool exact = selector->kind == SELECTOR_EXACT;
    if (exact && equals(selector->body, name->symbol, extent->length))
        return MATCH_SYMBOL;
    if (exact &&
        (equals(selector->body, name->symbol, extent->stem) || !strcmp(selector->body, name->text)))
        return MATCH_NAME;
    bool globs_symbols = name_is_mangled(selector->body) || strchr(selector->body, '.');
    if (!exact && globs_symbols && !fnmatch(selector->body, name->symbol, 0))
        return MATCH_PATTERN;

    if (!fits_a_path(selector, name))
        return MATCH_NONE;
    if (selector->parameters && !same_parameters(selector->parameters, name))
        return MATCH_NONE;
    if (!selector->clone)
        return exact ? MATCH_NAME : MATCH_PATTERN;
    bool same = equals(selector->clone, name->symbol + extent->stem, extent->length - extent->stem);
    return same ? MATCH_SYMBOL : MATCH_NONE;
}

bool match_module(const char *pattern, const char *path)
{
    if (syntax_starts_with(pattern, "./"))
        pattern += 2;
    if (strchr(pattern, '/')) {
        for (const char *tail = path; tail; tail = strchr(tail + 1, '/'))
            if (!*tail || !fnmatch(pattern, tail, 0) || !fnmatch(pattern, tail + 1, 0))
                return *tail;
        return false;
    }
    char file[NAME_MAX + 1];
    snprintf(file, sizeof file, "%s", basename(path));
    while (fnmatch(pattern, file, 0)) {
        char *suffix = strstr(file, " (deleted)") ?: strrchr(file, '.');
        if (!suffix)
            return false;
        *suffix = '\0';
    }
    return true;
}

bool match_either_module(const char *pattern, const char *path, const char *alias)
{
    return (path && match_module(pattern, path)) || (alias && match_module(pattern, alias));
}

bool match_is_runtime(const char *path)
{
    static const char *const runtimes[] = {
        "ld-linux*",     "ld-2.*",        "linux-vdso.*",   "libc.so*",        "libc-2.*",
        "libm.so*",      "libm-2.*",      "libmvec[.-]*",   "libpthread[.-]*", "libdl[.-]*",
        "librt[.-]*",    "libutil[.-]*",  "libresolv[.-]*", "libgcc_s[.-]*",   "libatomic.so*",
        "libstdc++.so*", "libc++.so*",    "libc++abi.so*",  "libunwind[.-]*",  "lib[atl]san.so*",
        "libubsan.so*",  "libclang_rt.*", "libhwprof*"};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (!fnmatch(runtimes[i], basename(path), 0))
            return true;
    return false;
}
