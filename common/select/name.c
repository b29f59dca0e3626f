#include "common/select/name.h"

#include "common/select/go_name.h"
#include "common/select/itanium.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <libiberty/demangle.h>
#include <libiberty/safe-ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

bool name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static bool has_suffix(const char *dot, const char *word)
{
    return syntax_starts_with(dot + 1, word) && !syntax_is_word(dot[1 + strlen(word)]);
}

/* Any other dot is part of the name, as in Go's "main.run" and OpenMP's "work._omp_fn.0". */
static bool starts_clone_suffix(const char *dot)
{
    static const char *const words[] = {"isra",   "constprop",   "part",       "cold",
                                        "llvm",   "lto_priv",    "localalias", "clone",
                                        "__uniq", "specialized", "default",    "resolver"};
    static const char *const cpus[] = {"arch_", "avx", "sse",    "ssse3",
                                       "fma",   "bmi", "popcnt", "_M"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (has_suffix(dot, words[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        if (syntax_starts_with(dot + 1, cpus[i]))
            return true;
    return ISDIGIT(dot[1]);
}

struct name_extent name_measure(const char *symbol)
{
    const char *end = strchrnul(symbol, '@');
    size_t length = (size_t)(end - symbol);
    struct name_extent extent = {.stem = length, .length = length};
    if (!memchr(symbol, '.', length) || (!name_is_mangled(symbol) && go_name_is_certain(symbol)))
        return extent;
    /* Rust's older mangling spells "::" as "..". */
    for (const char *dot = symbol; (dot = memchr(dot, '.', (size_t)(end - dot))); dot++) {
        if (dot == symbol || dot[-1] == '.' || !starts_clone_suffix(dot))
            continue;
        extent.stem = MIN(extent.stem, (size_t)(dot - symbol));
        if (has_suffix(dot, "cold"))
            extent.piece = NAME_COLD;
        else if (has_suffix(dot, "resolver"))
            extent.piece = NAME_RESOLVER;
        else if (has_suffix(dot, "part") && extent.piece == NAME_WHOLE)
            extent.piece = NAME_PART;
    }
    return extent;
}

struct sink {
    char *text;
    size_t length;
    jmp_buf full; /* a short symbol can stand for gigabytes, and only this stops the demangler */
};

static void collect(const char *piece, size_t length, void *context)
{
    struct sink *sink = context;
    if (!length) /* and then `piece` may be NULL */
        return;
    if (length >= NAME_TEXT_MAX - sink->length)
        longjmp(sink->full, 1);
    memcpy(sink->text + sink->length, piece, length);
    sink->length += length;
    sink->text[sink->length] = '\0';
}

enum language { LANGUAGE_NONE, LANGUAGE_CXX, LANGUAGE_RUST };

static enum language demangle_by_libiberty(const char *mangled, struct sink *sink)
{
    if (setjmp(sink->full))
        return LANGUAGE_NONE;
    /* Rust first: its older mangling is valid C++ too, and ends in a hash. */
    bool maybe_rust = mangled[1] == 'R' || strstr(mangled, "17h");
    if (maybe_rust && rust_demangle_callback(mangled, 0, collect, sink) && sink->length)
        return LANGUAGE_RUST;
    sink->length = 0;
    if (cplus_demangle_v3_callback(mangled, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, collect, sink))
        return sink->length ? LANGUAGE_CXX : LANGUAGE_NONE;
    return LANGUAGE_NONE;
}

/* libiberty comes first, as names in recordings and in selectors are spelled its way. Where its
 * later versions read constraints, they write them into the name. */
static enum language demangle(const char *mangled, char *text)
{
    struct sink sink = {.text = text};
    enum language language = demangle_by_libiberty(mangled, &sink);
    bool has_constraints =
        language == LANGUAGE_CXX && (strstr(text, " requires ") || strstr(text, "[friend]"));
    if ((language == LANGUAGE_NONE || has_constraints) &&
        itanium_demangle(mangled, text, NAME_TEXT_MAX))
        return LANGUAGE_CXX;
    return language;
}

static void copy_text(char *to, const char *from, size_t length)
{
    length = MIN(length, NAME_TEXT_MAX - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

/* Narrows "<T>", "<T as Trait>", "<impl T>" or "<impl Trait for T>" to T. */
static void find_self_type(const char **start, const char **end)
{
    static const char *const prefixes[] = {"impl ", "&", "mut ", "dyn ", "*const ", "*mut "};
    (*start)++, (*end)--;
    for (const char *at = *start; at < *end; at = syntax_next(at)) {
        if (syntax_starts_with(at, " as "))
            *end = at;
        else if (syntax_starts_with(at, " for "))
            *start = at + strlen(" for ");
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (*start < *end && syntax_starts_with(*start, prefixes[i]))
            *start += strlen(prefixes[i]);
}

static char *copy_plain(char *out, const char *start, const char *end, bool outermost)
{
    for (const char *at = start, *next; at < end; at = next) {
        next = syntax_next(at);
        next = MIN(next, end);
        if (*at != '<' || next == at + 1) {
            out = mempcpy(out, at, (size_t)(next - at));
        } else if (outermost && (at == start || at[-1] == ':')) {
            const char *type = at, *type_end = next;
            find_self_type(&type, &type_end);
            out = copy_plain(out, type, type_end, false);
        }
    }
    return out;
}

/* Rust's newer mangling gives "parse::<u32>" where its older one gives "parse<u32>". */
static void drop_turbofish(char *path)
{
    char *out = path;
    for (const char *at = path; *at; at++) {
        if (syntax_starts_with(at, "::<") && !syntax_starts_with(at, "::<impl "))
            at += 2;
        *out++ = *at;
    }
    *out = '\0';
}

/* A C++ thunk has the path of the function that it jumps to. */
static const char *skip_thunk_words(const struct name *name)
{
    static const char words[] = " thunk to ";
    const char *found = syntax_starts_with(name->symbol, "_ZT") ? strstr(name->text, words) : NULL;
    return found ? found + strlen(words) : name->text;
}

bool name_may_be_attached(const char *symbol, const char *cxx_module)
{
    const char *first = name_is_mangled(symbol) ? strchr(symbol, 'W') : NULL;
    while (first && !ISDIGIT(first[1]))
        first = strchr(first + 1, 'W');
    if (!first || !cxx_module)
        return first;
    char code[64];
    size_t length = syntax_word_length(cxx_module);
    snprintf(code, sizeof code, "W%zu%.*s", length, (int)length, cxx_module);
    return strstr(first, code);
}

bool name_is_attached(const struct name *name, const char *cxx_module)
{
    size_t wanted = strlen(cxx_module);
    for (const char *at = name->attached; *at; at = syntax_next(at))
        if (syntax_attachment_length(at) == 1 + wanted && !memcmp(at + 1, cxx_module, wanted))
            return true;
    return false;
}

/* Fills the other fields from a demangled `text`. */
static void split_text(struct name *name, enum language language)
{
    const char *path = skip_thunk_words(name);
    const char *end = language == LANGUAGE_CXX ? syntax_find_parameters(path) : strchr(path, '\0');
    copy_text(name->path, path, (size_t)(end - path));
    copy_text(name->parameters, end, strlen(end));
    if (language == LANGUAGE_RUST)
        drop_turbofish(name->path);
    if (language == LANGUAGE_CXX && strchr(name->text, '@')) {
        copy_text(name->attached, name->path, strlen(name->path));
        syntax_squeeze(name->attached);
        syntax_drop_attachments(name->path);
        syntax_drop_attachments(name->parameters);
    }
    *copy_plain(name->plain, name->path, strchr(name->path, '\0'), true) = '\0';
    syntax_squeeze(name->path);
    syntax_squeeze(name->plain);
    syntax_squeeze(name->parameters);
}

void name_parse(struct name *name, const char *symbol)
{
    name->symbol = symbol;
    name->extent = name_measure(symbol);
    name->parameters[0] = name->attached[0] = '\0';
    copy_text(name->path, symbol, name->extent.stem);

    bool readable = name_is_mangled(symbol) && name->extent.stem <= NAME_MANGLED_MAX;
    enum language language = readable ? demangle(name->path, name->text) : LANGUAGE_NONE;
    name->demangled = language != LANGUAGE_NONE;
    if (!name->demangled) {
        copy_text(name->text, symbol, name->extent.stem);
        copy_text(name->plain, symbol, name->extent.stem);
        return;
    }
    split_text(name, language);
}

void name_parse_text(struct name *name, const char *text)
{
    name_parse(name, text);
    if (name->demangled || !strpbrk(name->text, "(<") || go_name_is_certain(text))
        return;
    name->demangled = true;
    split_text(name, *syntax_find_parameters(name->text) ? LANGUAGE_CXX : LANGUAGE_RUST);
}
