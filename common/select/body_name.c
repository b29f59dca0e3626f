#include "common/select/body_name.h"

#include "common/select/syntax.h"

#include <libiberty/safe-ctype.h>
#include <stdlib.h>
#include <string.h>

/* Where ".word" begins, or NULL. */
static const char *find_suffix(const char *symbol, const char *suffix)
{
    const char *found = strstr(symbol, suffix);
    while (found && syntax_is_word(found[strlen(suffix)]))
        found = strstr(found + 1, suffix);
    return found;
}

static const char *find_openmp_suffix(const char *symbol)
{
    return strstr(symbol, "._omp_fn.") ?: strstr(symbol, ".omp_outlined")
                                       ?: strstr(symbol, ".omp_task_entry.");
}

enum body_kind body_kind_of(const char *symbol)
{
    static const char closure[] = "$u7b$$u7b$closure$u7d$$u7d$17h";
    /* In v0 names, the future of an async closure is a closure with generic arguments. */
    bool is_closure = syntax_starts_with(symbol, "_RNC") || syntax_starts_with(symbol, "_RINC") ||
                      (name_is_mangled(symbol) && strstr(symbol, closure));
    if ((!is_closure && !strchr(symbol, '.')) || name_measure(symbol).piece != NAME_WHOLE)
        return BODY_NONE;
    if (is_closure)
        return BODY_RUST_CLOSURE;
    /* With debug information, clang's outlined function only calls another that has this name. */
    if (find_openmp_suffix(symbol))
        return strstr(symbol, "_debug__") ? BODY_NONE : BODY_OPENMP;
    if (!syntax_starts_with(symbol, "_Z"))
        return BODY_NONE;
    if (find_suffix(symbol, ".actor"))
        return BODY_GCC_COROUTINE;
    if (find_suffix(symbol, ".resume"))
        return BODY_CLANG_COROUTINE;
    return find_suffix(symbol, ".destroy") || find_suffix(symbol, ".cleanup") ? BODY_DESTROY
                                                                              : BODY_NONE;
}

/* gcc gives the body one parameter, whose type is the identifier "OWNER.Frame". */
static const char *find_frame_type(const char *symbol, const char *frame)
{
    const char *end = frame + strlen(".Frame");
    for (const char *at = symbol; at < frame; at++) {
        char *identifier;
        if (ISDIGIT(*at) && strtoul(at, &identifier, 10) == (size_t)(end - identifier))
            return identifier;
    }
    return symbol;
}

const char *body_owner_symbol(const char *symbol, struct body_owner *room)
{
    enum body_kind kind = body_kind_of(symbol);
    if (kind == BODY_NONE || kind == BODY_DESTROY)
        return NULL;
    if (kind == BODY_RUST_CLOSURE)
        return symbol;
    const char *frame = kind == BODY_GCC_COROUTINE ? find_suffix(symbol, ".Frame") : NULL;
    const char *start = frame ? find_frame_type(symbol, frame) : symbol;
    size_t length = strcspn(start, ".");
    if (!length || length > NAME_MANGLED_MAX)
        return NULL;
    *(char *)mempcpy(room->symbol, start, length) = '\0';
    return room->symbol;
}

/* The "::" before the last part of a path, if that part is a closure. */
static char *find_closure(char *path)
{
    const char *last = path;
    for (const char *next; (next = syntax_next_scope(last));)
        last = next;
    bool is_closure =
        syntax_starts_with(last, "{{closure}}") || syntax_starts_with(last, "{closure#");
    return is_closure && last != path ? path + (last - path) - strlen("::") : NULL;
}

bool body_parse_owner(struct name *name, const char *symbol, struct body_owner *room)
{
    const char *owner = body_owner_symbol(symbol, room);
    if (!owner)
        return false;
    name_parse(name, owner);
    if (owner != symbol)
        return true;
    char *forms[] = {name->text, name->path, name->plain};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        char *closure = find_closure(forms[i]);
        if (!closure)
            return false;
        *closure = '\0';
    }
    name->symbol = "";
    name->extent = (struct name_extent){0};
    return !find_closure(name->plain);
}
