#include "common/select/selectors.h"

#include "common/select/match.h"
#include "common/select/selector_file.h"
#include "common/select/syntax.h"
#include "common/select/word_index.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <libiberty/safe-ctype.h>

enum { WARNINGS_MAX = 20 };

struct parser {
    struct selectors *selectors;
    struct word_index *seen;
    size_t patterns;
    const struct selectors_source *source;
    int warnings;
    bool stopped, out_of_memory;
    const char *file; /* being read, or NULL */
    size_t line;
    unsigned change;
};

static void report(struct parser *parser, struct error *err)
{
    if (parser->file)
        error_prefix(err, "%s:%zu", parser->file, parser->line);
    parser->source->warn(parser->source->context, err->text);
    parser->out_of_memory |= err->code == -ENOMEM;
    parser->stopped |= parser->out_of_memory || err->code == -E2BIG;
    if (++parser->warnings == WARNINGS_MAX && !parser->stopped) {
        parser->source->warn(parser->source->context,
                             "too many bad selectors; the rest are left out");
        parser->stopped = true;
    }
}

static int add_selector(struct parser *parser, const char *text, struct error *err)
{
    struct selectors *list = parser->selectors;
    if (word_index_find(parser->seen, text, strlen(text)))
        return 0;
    if (list->count == SELECTORS_MAX)
        return error_set(err, -E2BIG, "the selectors after the first %d are left out; use a glob",
                         SELECTORS_MAX);
    struct selector selector;
    if (selector_parse(&selector, text, err) < 0)
        return error_prefix(err, "bad selector '%.200s'", text);
    selector.change = parser->change;
    if (selector.kind != SELECTOR_EXACT && ++parser->patterns > SELECTORS_PATTERN_MAX) {
        selector_free(&selector);
        return error_set(
            err, -E2BIG,
            "the limit is %d globs and expressions; '%.200s' and the rest are left out",
            SELECTORS_PATTERN_MAX, text);
    }
    if (TRY_PUSH(list->items, list->count, selector) < 0)
        selector_free(&selector);
    else if (word_index_add(parser->seen, selector.text, strlen(selector.text), 0) == 0)
        return 0;
    return error_set(err, -ENOMEM, "out of memory");
}

static void parse_lines(struct parser *parser, char *text);

static int add_file(struct parser *parser, const char *path, struct error *err)
{
    if (parser->file)
        return error_set(err, -EINVAL, "a selector file cannot name another ('@%.200s')", path);
    if (!*path)
        return error_set(err, -EINVAL, "the name of a file of selectors must follow '@'");
    AUTO_FREE char *text = NULL;
    const struct selectors_source *source = parser->source;
    AUTO_CLOSE int fd =
        source->open_file ? source->open_file(source->context, path) : selector_file_open(path);
    if (selector_file_read(fd, path, &text, err) < 0)
        return err->code;
    parser->file = path;
    parser->line = 0;
    parse_lines(parser, text);
    parser->file = NULL;
    return 0;
}

static char *trim(char *text)
{
    while (ISSPACE(*text))
        text++;
    for (size_t length = strlen(text); length && ISSPACE(text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static void parse_line(struct parser *parser, char *line)
{
    struct error err;
    for (char *end = strchr(line, '\0'); !parser->stopped;) {
        line += strspn(line, ", \t");
        if (!*line)
            return;
        /* The search for a bracket's partner goes no further than a selector may. */
        char *fence = end - line > SELECTOR_LENGTH_MAX ? line + SELECTOR_LENGTH_MAX + 1 : end;
        char fenced = *fence;
        *fence = '\0';
        size_t length = *line == '@' ? strcspn(line, ",") : selector_length(line);
        *fence = fenced;
        if (length > SELECTOR_LENGTH_MAX) {
            error_set(&err, -EINVAL, "the selector '%.40s...' is over the limit of %d bytes", line,
                      SELECTOR_LENGTH_MAX);
            report(parser, &err);
            line = strchrnul(fence, ',');
            continue;
        }
        char *item = line;
        line += length + (line[length] == ',');
        item[length] = '\0';
        item = trim(item);
        int result = *item == '@' ? add_file(parser, trim(item + 1), &err)
                     : *item      ? add_selector(parser, item, &err)
                                  : 0;
        if (result < 0)
            report(parser, &err);
    }
}

/* A # in a word or in quotes is part of a name, as in "{lambda()#1}". */
static void cut_comment(char *line)
{
    bool quoted = false;
    for (char *at = line; *at; at++) {
        quoted ^= *at == '"';
        bool numbers_lambda = at > line && !ISBLANK(at[-1]) && ISDIGIT(at[1]);
        if (*at == '#' && !quoted && !numbers_lambda) {
            *at = '\0';
            return;
        }
    }
}

/* Blanks no-break spaces, zero-width spaces, and the byte order marks of concatenated files. */
static void blank_invisibles(char *text)
{
    static const char *const invisibles[] = {"\u00a0", "\u200b", "\u202f", "\u3000", "\ufeff"};
    for (char *at = text; *at; at++)
        for (size_t i = 0; (unsigned char)*at >= 0x80 && i < COUNT_OF(invisibles); i++)
            if (syntax_starts_with(at, invisibles[i]))
                memset(at, ' ', strlen(invisibles[i]));
}

static void parse_lines(struct parser *parser, char *text)
{
    blank_invisibles(text);
    while (*text && !parser->stopped) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (syntax_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        parser->line++;
        cut_comment(line);
        parse_line(parser, line);
    }
}

int selectors_parse(struct selectors *selectors, const char *text,
                    void (*warn)(void *context, const char *text), void *context)
{
    return selectors_parse_from(selectors,
                                &(struct selectors_source){text, .warn = warn, .context = context});
}

int selectors_parse_from(struct selectors *selectors, const struct selectors_source *source)
{
    *selectors = (struct selectors){.scratch = malloc(sizeof(struct name))};
    struct parser parser = {selectors, word_index_new(), .source = source};
    char *copy = strdup(source->text ?: "");
    parser.out_of_memory = !copy || !parser.seen || !selectors->scratch;
    if (!parser.out_of_memory)
        parse_lines(&parser, copy);
    struct error err;
    for (size_t i = 0; i < source->single_count && !parser.stopped && !parser.out_of_memory; i++) {
        parser.change = source->changes ? source->changes[i] : 0;
        if (add_selector(&parser, source->singles[i], &err) < 0)
            report(&parser, &err);
    }
    free(copy);
    word_index_free(parser.seen);
    return parser.out_of_memory ? -ENOMEM : parser.warnings;
}

void selectors_free(struct selectors *selectors)
{
    for (size_t i = 0; i < selectors->count; i++)
        selector_free(&selectors->items[i]);
    free(selectors->items);
    free(selectors->scratch);
    *selectors = (struct selectors){0};
}

/* For the name that is parsed in `scratch`. */
static bool pick_scratch(const struct selectors *selectors, const char *module, const char *alias)
{
    bool any_adds = false, picked = false;
    for (size_t i = 0; i < selectors->count; i++) {
        const struct selector *selector = &selectors->items[i];
        any_adds |= !selector->excludes;
        if (selector->module && !match_either_module(selector->module, module, alias) &&
            !name_is_attached(selectors->scratch, selector->module))
            continue;
        if (match_name(selector, selectors->scratch) == MATCH_NONE)
            continue;
        if (selector->excludes)
            return false;
        picked = true;
    }
    return picked || !any_adds;
}

bool selectors_pick(const struct selectors *selectors, const char *symbol, const char *module)
{
    return selectors_pick_aliased(selectors, symbol, module, NULL);
}

bool selectors_pick_aliased(const struct selectors *selectors, const char *symbol,
                            const char *module, const char *alias)
{
    name_parse(selectors->scratch, symbol);
    return pick_scratch(selectors, module, alias);
}

bool selectors_pick_text(const struct selectors *selectors, const char *text)
{
    name_parse_text(selectors->scratch, text);
    return pick_scratch(selectors, NULL, NULL);
}
