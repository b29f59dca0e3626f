#include "common/plan/suggest.h"

#include "common/plan/go_code.h"
#include "common/select/go_name.h"
#include "common/select/match.h"
#include "common/select/prefilter.h"
#include "common/select/syntax.h"
#include "common/util/near_miss.h"
#include "common/util/util.h"

#include <stdio.h>
#include <sys/param.h>

/* Demangling is what takes the time, and a common word can be in every symbol. */
enum { DEMANGLED_MAX = 3000, CONTAINED_MIN = 4, SCOPE_FAR = 10 };

struct search {
    struct suggestions *best;
    const struct selector *selector;
    const char *path;
    struct name *name;
    struct word_span key;
    struct word_span scope, last; /* of an exact selector's path */
};

static void split_path(const char *path, struct word_span *scope, struct word_span *last)
{
    *scope = (struct word_span){path, 0};
    const char *start = path;
    for (const char *next; (next = syntax_next_scope(start)); start = next)
        *scope = (struct word_span){start, syntax_word_length(start)};
    *last = (struct word_span){start, strcspn(start, "<") ?: strlen(start)};
}

static unsigned distance_between(struct word_span typed, struct word_span known)
{
    return near_miss_distance(typed.text, typed.length, known.text, known.length);
}

static bool contains(struct word_span known, struct word_span typed)
{
    return typed.length >= CONTAINED_MIN && known.length > typed.length &&
           memmem(known.text, known.length, typed.text, typed.length);
}

static bool resembles(struct word_span typed, struct word_span known)
{
    return distance_between(typed, known) != NEAR_MISS_FAR || contains(known, typed);
}

static bool is_worth_demangling(const struct search *search, const char *symbol)
{
    struct name_extent extent = name_measure(symbol);
    if (search->selector->kind != SELECTOR_EXACT)
        return memmem(symbol, extent.stem, search->key.text, search->key.length);
    struct word_span whole = {symbol, extent.stem};
    if (!name_is_mangled(symbol) || name_is_mangled(search->selector->path))
        return resembles(search->last, whole);
    struct identifiers identifiers = {symbol, symbol, symbol + extent.stem};
    for (struct word_span word; identifiers_next(&identifiers, &word);)
        if (resembles(search->key, word))
            return true;
    return !search->key.length;
}

/* Whether `text`, as a list of selectors, is one selector that matches the name at hand. */
static bool selects(const struct search *search, const char *text)
{
    struct selector selector;
    struct error ignored;
    if (!*text || text[selector_length(text)] || selector_parse(&selector, text, &ignored) < 0)
        return false;
    bool matches = selector.kind == SELECTOR_EXACT && !selector.excludes && !selector.module &&
                   match_name(&selector, search->name);
    selector_free(&selector);
    return matches;
}

/* The first spelling that is short enough and works as a selector. */
static bool spell_selector(const struct search *search, const char *preferred,
                           char text[SUGGESTION_BYTES])
{
    const char *const spellings[] = {preferred, search->name->plain, search->name->symbol};
    for (size_t i = 0; i < 2 * COUNT_OF(spellings); i++) {
        const char *quote = i % 2 ? "\"" : "";
        if (snprintf(text, SUGGESTION_BYTES, "%s%s%s", quote, spellings[i / 2], quote) <
                SUGGESTION_BYTES &&
            selects(search, text))
            return true;
    }
    return false;
}

static void offer(const struct search *search, enum clue clue, unsigned distance, const char *text)
{
    struct suggestions *best = search->best;
    if (clue < best->clue || (clue == best->clue && distance > best->distance))
        return;
    bool is_better = clue > best->clue || distance < best->distance;
    if (!is_better && best->count == SUGGESTIONS_MAX)
        return;
    char name[SUGGESTION_BYTES];
    if (clue <= CLUE_OVERLOAD) {
        if (!spell_selector(search, text, name))
            return;
    } else if (snprintf(name, sizeof name, "%s", text) >= SUGGESTION_BYTES) {
        memcpy(name + sizeof name - sizeof "...", "...", sizeof "...");
    }
    if (is_better)
        *best = (struct suggestions){clue, distance, .module = search->path};
    for (size_t i = 0; i < best->count; i++)
        if (!strcmp(best->names[i], name))
            return;
    memcpy(best->names[best->count++], name, sizeof name);
}

static enum clue clue_of_match(const struct symbol *symbol, const struct name *name)
{
    if (symbol->kind == SYMBOL_IMPORT)
        return CLUE_IMPORT;
    if (symbol->kind == SYMBOL_DATA)
        return CLUE_DATA;
    if (symbol->kind == SYMBOL_LABEL)
        return CLUE_NONE;
    return name->extent.piece == NAME_COLD ? CLUE_COLD : CLUE_ELSEWHERE;
}

static void compare_function(const struct search *search)
{
    struct name *name = search->name;
    if (name->extent.piece == NAME_COLD || name->extent.piece == NAME_RESOLVER)
        return; /* a name does not select these */
    struct selector any_overload = *search->selector;
    any_overload.parameters = any_overload.clone = NULL;
    if (match_name(&any_overload, name)) {
        offer(search, CLUE_OVERLOAD, 0, name->text);
        return;
    }
    if (search->selector->kind != SELECTOR_EXACT)
        return;
    bool mangled = name_is_mangled(search->selector->path);
    const char *shown = mangled ? name->symbol : name->plain;
    struct word_span scope, last;
    split_path(shown, &scope, &last);
    unsigned distance = distance_between(search->last, last);
    unsigned scope_distance =
        search->scope.length ? MIN(distance_between(search->scope, scope), SCOPE_FAR) : 0;
    bool same =
        last.length == search->last.length && !memcmp(last.text, search->last.text, last.length);
    if (same && scope_distance < SCOPE_FAR)
        offer(search, CLUE_SCOPE, scope_distance, scope_distance ? shown : name->path);
    else if (distance != NEAR_MISS_FAR)
        offer(search, CLUE_TYPO, distance + scope_distance, shown);
    else if (contains(last, search->last))
        offer(search, CLUE_CONTAINS, (unsigned)last.length + SCOPE_FAR * scope_distance, shown);
}

/* A Go name as people write it from memory: "http.conn.serve". */
struct go_words {
    char text[GO_KEY_BYTES];
    struct word_span whole, last;
};

static void split_go_name(struct go_words *words, const char *name)
{
    go_name_key(name, words->text);
    char *end = words->text;
    for (const char *at = words->text; *at; at++)
        if (!strchr("(*)", *at))
            *end++ = *at;
    *end = '\0';
    const char *dot = strrchr(words->text, '.'), *last = dot ? dot + 1 : words->text;
    words->whole = (struct word_span){words->text, (size_t)(end - words->text)};
    words->last = (struct word_span){last, (size_t)(end - last)};
}

/* As many of the last words of `known` as `typed` has. */
static struct word_span same_depth(struct word_span known, struct word_span typed)
{
    size_t dots = 0, start = known.length;
    for (size_t i = 0; i < typed.length; i++)
        dots += typed.text[i] == '.';
    while (start && (known.text[start - 1] != '.' || dots--))
        start--;
    return (struct word_span){known.text + start, known.length - start};
}

static void compare_go_function(const struct search *search, const struct go_words *typed,
                                const struct go_function *function)
{
    struct go_words known;
    split_go_name(&known, function->name);
    unsigned distance = distance_between(typed->whole, same_depth(known.whole, typed->whole));
    /* The user's own functions come before those of the runtime, and before wrappers. */
    unsigned penalty = go_runtime_has_package_of(function->name) +
                       !!(function->flags & GO_FUNCTION_WRAPPER) +
                       !syntax_starts_with(function->name, "main.");
    enum clue clue = distance == NEAR_MISS_FAR ? CLUE_CONTAINS : distance ? CLUE_TYPO : CLUE_SCOPE;
    if (clue == CLUE_CONTAINS) {
        if (distance_between(typed->last, known.last) && !contains(known.last, typed->last))
            return;
        size_t package = strcspn(typed->text, ".") + 1;
        distance = (unsigned)known.last.length +
                   (strncmp(typed->text, known.text, package) ? SCOPE_FAR : 0);
    }
    char key[GO_KEY_BYTES];
    go_name_key(function->name, key);
    name_parse(search->name, function->name);
    bool is_plain = strlen(function->name) < SUGGESTION_BYTES && !strchr(function->name, '[');
    offer(search, clue, SCOPE_FAR * distance + penalty, is_plain ? function->name : key);
}

static void suggest_from_go(const struct search *search, const struct go_code *go)
{
    static const enum clue clues[] = {[GO_BY_ANY_SELECTOR] = CLUE_ELSEWHERE,
                                      [GO_BY_NAME_AS_RUNTIME] = CLUE_GO_RUNTIME,
                                      [GO_BY_NAME_AS_ASSEMBLY] = CLUE_GO_ASSEMBLY};
    struct go_words typed;
    split_go_name(&typed, go_name_of_selector(search->selector));
    for (size_t i = 0; i < go->table.function_count; i++) {
        struct go_function function;
        if (!go_function_by_index(&go->table, i, &function) || function.flags & GO_FUNCTION_NOT_GO)
            continue;
        enum match match = go_name_match(search->selector, function.name);
        if (match == MATCH_PATTERN && function.flags & GO_FUNCTION_WRAPPER)
            continue;
        if (match)
            offer(search,
                  match == MATCH_PATTERN ? clues[go_code_standing(go, &function)] : CLUE_ELSEWHERE,
                  0, function.name);
        else if (search->selector->kind == SELECTOR_EXACT)
            compare_go_function(search, &typed, &function);
    }
}

void suggest_from(struct suggestions *suggestions, const struct selector *selector,
                  const struct module *module, const char *path, struct name *scratch)
{
    struct search search = {suggestions, selector, path, scratch, .key = prefilter_key(selector)};
    if (selector->kind == SELECTOR_EXACT)
        split_path(selector->path, &search.scope, &search.last);
    struct go_code go;
    go_code_open(&go, module);
    suggest_from_go(&search, &go);
    size_t position = 0, demangled = 0;
    for (struct symbol symbol; module_next_symbol(module, &position, &symbol);) {
        if (!is_worth_demangling(&search, symbol.name) || go_code_owns_symbol(&go, &symbol) ||
            (name_is_mangled(symbol.name) && ++demangled > DEMANGLED_MAX))
            continue;
        name_parse(scratch, symbol.name);
        enum clue clue = match_name(selector, scratch) ? clue_of_match(&symbol, scratch) : 0;
        if (clue)
            offer(&search, clue, 0, scratch->text);
        else if (symbol.kind == SYMBOL_FUNCTION || symbol.kind == SYMBOL_IFUNC)
            compare_function(&search);
    }
    go_code_close(&go);
}
