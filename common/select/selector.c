#include "common/select/selector.h"

#include "common/select/argument_spec.h"
#include "common/select/expression.h"
#include "common/select/go_name.h"
#include "common/select/spelling.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <errno.h>
#include <libiberty/safe-ctype.h>
#include <string.h>

struct delimiters {
    const char *open, *close;
};

/* Curly quotes come with text that was pasted from a document. */
static const struct delimiters *delimiters_at(const char *text)
{
    static const struct delimiters known[] = {
        {"/", "/"}, {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (syntax_starts_with(text, known[i].open))
            return &known[i];
    return NULL;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && ISBLANK(*start))
        start++;
    while (end > start && ISBLANK(end[-1]))
        end--;
    return strndup(start, (size_t)(end - start));
}

static const char *find_close(const char *body, const struct delimiters *delimiters)
{
    if (*delimiters->open != '/')
        return strstr(body, delimiters->close);
    while (*body && *body != '/')
        body = expression_next(body);
    return *body ? body : NULL;
}

static const char *find_outside_brackets(const char *text, char wanted)
{
    while (*text && *text != wanted)
        text = syntax_next(text);
    return text;
}

/* In "Box@store::put" and "get@store(int)" the name goes on, so '@' gives a C++20 module. */
static const char *find_module(const char *text)
{
    for (const char *at = text;; at++) {
        at = find_outside_brackets(at, '@');
        const char *after = at + syntax_attachment_length(at);
        if (after == at || !(*after == '(' || *after == '<' || syntax_starts_with(after, "::") ||
                             syntax_starts_with(after, "[abi:")))
            return at;
    }
}

size_t selector_length(const char *text)
{
    const char *at = skip_blanks(text);
    at = skip_blanks(at + (*at == '!'));
    const struct delimiters *delimiters = delimiters_at(at);
    if (!delimiters)
        return (size_t)(find_outside_brackets(at, ',') - text);
    const char *close = find_close(at + strlen(delimiters->open), delimiters);
    return (size_t)(strchrnul(close ? close : at, ',') - text);
}

/* Square brackets inside others are an array or a slice, as in "Cow<[u8]>". */
static bool has_wildcard(const char *path)
{
    for (const char *at = path; *at; at = syntax_next(at))
        if (*at == '[' && at[1] != ']')
            return true;
    return strpbrk(path, "*?");
}

static int check_brackets(const char *body, struct error *err)
{
    for (const char *at = body, *next; *at; at = next) {
        next = syntax_next(at);
        bool may_be_globbed = strchr("<>", *at) && strchr(body, '*');
        if (next == at + 1 && strchr("()[]{}<>", *at) && !may_be_globbed)
            return error_set(err, -EINVAL, "its '%c' has no partner", *at);
    }
    return 0;
}

/* A pasted signature has a return type first: "char *Store::get(int)". */
static const char *skip_return_type(const char *start, const char *parameters)
{
    const char *path = start;
    for (const char *at = start; at < parameters; at = syntax_next(at)) {
        if (syntax_starts_with(at, "operator"))
            break;
        const char *after = at + strspn(at, " *&");
        if (*at == ' ' && after < parameters && (syntax_is_word(*after) || after[1] == 'a') &&
            at[-1] != ':' && !syntax_starts_with(after, "const::"))
            path = after;
    }
    return path;
}

static int parse_name(struct selector *selector, bool quoted)
{
    static const char clone_mark[] = "[clone ";
    const char *clone = strstr(selector->body, clone_mark);
    AUTO_FREE char *signature = copy_trimmed(selector->body, clone ?: strchr(selector->body, '\0'));
    if (!signature)
        return -ENOMEM;
    if (clone) {
        clone += strlen(clone_mark);
        if (!(selector->clone = copy_trimmed(clone, strchrnul(clone, ']'))))
            return -ENOMEM;
    }
    const char *parameters = syntax_find_parameters(signature);
    const char *start = *parameters ? skip_return_type(signature, parameters) : signature;
    selector->whole_path = syntax_starts_with(start, "::");
    AUTO_FREE char *path = copy_trimmed(start + (selector->whole_path ? 2 : 0), parameters);
    if (!path || !(selector->path = spelling_of_typed(path)))
        return -ENOMEM;
    for (char *fish = selector->path; (fish = strstr(fish, "::<")); fish++)
        if (!syntax_starts_with(fish, "::<impl "))
            memmove(fish, fish + 2, strlen(fish + 2) + 1);
    bool is_glob =
        go_name_is_certain(path) ? go_name_has_wildcard(path) : has_wildcard(selector->path);
    selector->kind = !quoted && is_glob ? SELECTOR_GLOB : SELECTOR_EXACT;

    if (!*parameters || !strcmp(parameters, "(*)"))
        return 0;
    if (!(selector->parameters = spelling_of_typed(parameters)))
        return -ENOMEM;
    syntax_drop_attachments(selector->parameters);
    spelling_shorten(selector->parameters);
    if (syntax_starts_with(selector->parameters, "(void)")) {
        const char *close = strchr(selector->parameters, ')');
        memmove(selector->parameters + 1, close, strlen(close) + 1);
    }
    return 0;
}

static int parse_expression(struct selector *selector, struct error *err)
{
    selector->kind = SELECTOR_EXPRESSION;
    regex_t *compiled = malloc(sizeof *compiled);
    if (!compiled)
        return -ENOMEM;
    if (expression_compile(compiled, selector->body, err) < 0) {
        free(compiled);
        return err->code;
    }
    selector->expression = compiled;
    return 0;
}

static int parse_module(struct selector *selector, const char *rest, struct error *err)
{
    if (!*rest)
        return 0;
    if (*rest != '@' && *skip_blanks(selector->text + selector->excludes) == '/')
        return error_set(err, -EINVAL,
                         "nothing but @MODULE may follow /EXPRESSION/; to read a file of "
                         "selectors, write @FILE");
    if (*rest != '@')
        return error_set(err, -EINVAL, "nothing but @MODULE or a comma may follow the quotes");
    if (!(selector->module = copy_trimmed(rest + 1, strchr(rest, '\0'))))
        return -ENOMEM;
    if (!*selector->module)
        return error_set(err, -EINVAL, "a file name must follow '@', as in malloc@libc.so.6");
    return 0;
}

static int parse(struct selector *selector, struct error *err)
{
    selector->excludes = *selector->text == '!';
    const char *start = skip_blanks(selector->text + selector->excludes), *end, *rest;
    const struct delimiters *delimiters = delimiters_at(start);
    if (delimiters) {
        start += strlen(delimiters->open);
        if (!(end = find_close(start, delimiters)))
            return error_set(err, -EINVAL, "its closing %s is missing", delimiters->close);
        rest = skip_blanks(end + strlen(delimiters->close));
    } else {
        rest = end = find_module(start);
    }
    bool is_expression = delimiters && *delimiters->open == '/';
    selector->body =
        is_expression ? strndup(start, (size_t)(end - start)) : copy_trimmed(start, end);
    if (!selector->body)
        return -ENOMEM;
    if (!*selector->body || !strcmp(selector->body, "::"))
        return error_set(err, -EINVAL, "it names no function; * is all of them");
    int result = parse_module(selector, rest, err);
    if (result < 0)
        return result;
    if (is_expression)
        return parse_expression(selector, err);
    if (!delimiters && check_brackets(selector->body, err) < 0)
        return err->code;
    return parse_name(selector, delimiters);
}

static int parse_with_argument(struct selector *selector, struct error *err)
{
    char *mark = strstr(selector->text, ARGUMENT_MARK), *last = strchr(selector->text, '\0') - 1;
    if (!mark || *last != ']')
        return parse(selector, err);
    struct argument_spec spec;
    if (!(selector->argument = copy_trimmed(mark + strlen(ARGUMENT_MARK), last)))
        return -ENOMEM;
    *mark = '\0';
    int result = argument_spec_parse(&spec, selector->argument, err) ?: parse(selector, err);
    *mark = *ARGUMENT_MARK;
    return result;
}

int selector_parse(struct selector *selector, const char *text, struct error *err)
{
    *selector = (struct selector){.text = strdup(text)};
    int result = selector->text ? parse_with_argument(selector, err) : -ENOMEM;
    if (result < 0)
        selector_free(selector);
    return result == -ENOMEM ? error_set(err, result, "out of memory") : result;
}

void selector_free(struct selector *selector)
{
    if (selector->expression)
        regfree(selector->expression);
    free(selector->expression);
    free(selector->text);
    free(selector->body);
    free(selector->path);
    free(selector->parameters);
    free(selector->clone);
    free(selector->module);
    free(selector->argument);
}
