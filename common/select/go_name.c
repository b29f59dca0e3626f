#include "common/select/go_name.h"

#include "common/select/syntax.h"

#include <fnmatch.h>
#include <libiberty/safe-ctype.h>
#include <string.h>

static const char SHAPE[] = "go.shape.", ELIDED[] = "[...]";

static bool has_numbered(const char *text, const char *word)
{
    const char *found = strstr(text, word);
    return found && ISDIGIT(found[strlen(word)]);
}

bool go_name_is_certain(const char *text)
{
    const char *dot = strchr(text, '.'), *slash = strchr(text, '/');
    return dot && !name_is_mangled(text) && !strstr(text, "::") &&
           ((slash && strchr(slash, '.')) || strstr(text, ".(*") ||
            syntax_starts_with(text, "(*") || strchr(dot, '[') || has_numbered(text, ".func") ||
            has_numbered(text, ".init."));
}

/* Steps over one character, or over square brackets and all in them. */
static const char *next_unit(const char *text)
{
    return *text == '[' ? syntax_next(text) : text + 1;
}

static bool is_receiver_star(const char *start, const char *at)
{
    return *at == '*' && at > start && at[-1] == '(' && at[1] != ')';
}

/* Other brackets may be a glob's set of characters. */
static bool are_type_arguments(const char *brackets)
{
    return syntax_starts_with(brackets, ELIDED) || syntax_starts_with(brackets + 1, SHAPE);
}

bool go_name_has_wildcard(const char *text)
{
    for (const char *at = text; *at; at = next_unit(at))
        if (*at == '[' ? at[1] != ']' && !are_type_arguments(at)
                       : *at == '?' || (*at == '*' && !is_receiver_star(text, at)))
            return true;
    return false;
}

/* What follows the next slash outside brackets, or NULL. */
static const char *next_tail(const char *name)
{
    for (const char *at = name; *(at += strcspn(at, "/[")); at = next_unit(at))
        if (*at == '/')
            return at + 1;
    return NULL;
}

/* The linker writes a dot in a package's last element as %2e, as in "gopkg.in/yaml%2ev3.Marshal".
 */
static char take_character(const char **text)
{
    bool is_dot = syntax_starts_with(*text, "%2e");
    char character = (char)(is_dot ? '.' : **text);
    *text += is_dot ? strlen("%2e") : 1;
    return character;
}

/* Go 1.18 and 1.19 number the shapes, as in "go.shape.int_0". */
static const char *skip_noise(const char *text)
{
    for (;;) {
        size_t digits = *text == '_' ? strspn(text + 1, "0123456789") : 0;
        if (*text == ' ')
            text++;
        else if (syntax_starts_with(text, SHAPE))
            text += strlen(SHAPE);
        else if (digits && (text[1 + digits] == ',' || text[1 + digits] == ']'))
            text += 1 + digits;
        else
            return text;
    }
}

/* Both are at a '['. */
static bool same_type_arguments(const char *wanted, const char *name)
{
    if (syntax_starts_with(wanted, ELIDED))
        return true;
    const char *end = next_unit(name);
    while (name < end && *(wanted = skip_noise(wanted)) == *(name = skip_noise(name)) && *name)
        wanted++, name++;
    return name >= end;
}

static bool same_name(const char *wanted, const char *name)
{
    while (*name) {
        if (*name == '[') {
            if (*wanted == '[' && !same_type_arguments(wanted, name))
                return false;
            wanted = *wanted == '[' ? next_unit(wanted) : wanted;
            name = next_unit(name);
        } else if (!*wanted || take_character(&wanted) != take_character(&name)) {
            return false;
        }
    }
    return !*wanted;
}

static bool is_a_tail(const char *wanted, const char *name)
{
    while (!same_name(wanted, name))
        if (!(name = next_tail(name)))
            return false;
    return true;
}

/* Into the form that fnmatch takes. */
static void escape_glob(const char *glob, char escaped[2 * SELECTOR_LENGTH_MAX + 1])
{
    const char *literal_end = glob;
    for (const char *at = glob; *at && at < glob + SELECTOR_LENGTH_MAX; at++) {
        if (at >= literal_end && syntax_starts_with(at, ELIDED)) {
            escaped = stpcpy(escaped, "\\[*]");
            at += strlen(ELIDED) - 1;
            continue;
        }
        if (at >= literal_end && *at == '[' && (are_type_arguments(at) || at[1] == '*'))
            literal_end = at[1] == '*' ? at + 1 : next_unit(at);
        if ((at < literal_end && strchr("[*?\\", *at)) || is_receiver_star(glob, at))
            *escaped++ = '\\';
        *escaped++ = *at;
    }
    *escaped = '\0';
}

/* Without type arguments, and with %2e as a dot. */
static size_t copy_plain(const char *name, char *plain, size_t size)
{
    size_t length = 0;
    while (*name && length + 1 < size)
        if (*name == '[')
            name = next_unit(name);
        else
            plain[length++] = take_character(&name);
    plain[length] = '\0';
    return length;
}

static bool glob_fits_a_tail(const char *glob, const char *name)
{
    for (const char *tail = name; tail; tail = *glob == '*' ? NULL : next_tail(tail))
        if (!fnmatch(glob, tail, 0))
            return true;
    return false;
}

static bool glob_fits(const char *glob, const char *name)
{
    char escaped[2 * SELECTOR_LENGTH_MAX + 1], plain[SELECTOR_LENGTH_MAX];
    escape_glob(glob, escaped);
    /* A star must not find what it seeks among the type arguments. */
    if (!strpbrk(name, "[%") || strstr(escaped, "\\[") || strchr(glob, '%'))
        return glob_fits_a_tail(escaped, name);
    copy_plain(name, plain, sizeof plain);
    return glob_fits_a_tail(escaped, plain);
}

/* "main.run()" has its parentheses taken off. */
const char *go_name_of_selector(const struct selector *selector)
{
    return selector->parameters ? selector->path : selector->body;
}

enum match go_name_match(const struct selector *selector, const char *name)
{
    if (selector->kind == SELECTOR_EXPRESSION)
        return regexec(selector->expression, name, 0, NULL, 0) ? MATCH_NONE : MATCH_PATTERN;
    const char *wanted = go_name_of_selector(selector);
    if (selector->whole_path && syntax_starts_with(wanted, "::"))
        wanted += strlen("::");
    /* To the parser, "main.Sum[int]" is a glob. */
    if ((selector->kind == SELECTOR_EXACT || strchr(wanted, '[')) &&
        (selector->whole_path ? same_name(wanted, name) : is_a_tail(wanted, name)))
        return MATCH_NAME;
    return selector->kind == SELECTOR_GLOB && glob_fits(wanted, name) ? MATCH_PATTERN : MATCH_NONE;
}

size_t go_name_key(const char *name, char key[GO_KEY_BYTES])
{
    name += syntax_starts_with(name, "::") ? strlen("::") : 0;
    for (const char *tail; (tail = next_tail(name));)
        name = tail;
    return copy_plain(name, key, GO_KEY_BYTES);
}
