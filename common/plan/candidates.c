#include "common/plan/candidates.h"

#include "common/plan/allocators.h"
#include "common/plan/go_candidates.h"
#include "common/select/body_name.h"
#include "common/select/syntax.h"
#include "common/select/word_index.h"
#include "common/util/push.h"

#include <fnmatch.h>
#include <libiberty/objalloc.h>

struct search {
    struct planner *planner;
    const struct plan_request *request;
    struct objalloc *memory;
    bool *reaches; /* by selector */
    bool any_adds;
    bool any_reaches; /* without it, only symbols of C++20 modules can match */
    size_t *adding;   /* the selectors that add the symbol at hand */
    struct word_index *hooks;
    struct body_owner *owner; /* scratch */
};

/* What follows '@' is a file, or the C++20 module that a function is attached to. */
static bool may_name_cxx_module(const struct selector *selector)
{
    const char *at = selector->module ? strrchr(selector->text, '@') : NULL;
    return at && !at[syntax_attachment_length(at)] && !strstr(at, ".so");
}

static int prepare(struct search *search)
{
    const struct selectors *selectors = &search->planner->selectors;
    const struct plan_request *request = search->request;
    const struct planned_module *module = planner_note_module(search->planner, request);
    if (!module)
        return -ENOMEM;
    for (size_t i = 0; i < selectors->count; i++) {
        search->reaches[i] = planner_reaches(&selectors->items[i], module);
        if (selectors->items[i].excludes)
            continue;
        search->any_reaches |= search->reaches[i];
        search->any_adds |= search->reaches[i] || may_name_cxx_module(&selectors->items[i]);
    }
    for (size_t i = 0; i < request->hook_count; i++) {
        const struct plan_hook *hook = &request->hooks[i];
        if ((!hook->module || !fnmatch(hook->module, basename(request->path), 0)) &&
            word_index_add(search->hooks, hook->symbol, strlen(hook->symbol), i) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int find_hook(const struct search *search, const struct candidate *candidate)
{
    int first = -1;
    size_t length = candidate->extent.length;
    const char *name = allocators_hook_name(candidate->symbol.name, &length);
    const struct word_entry *entry = word_index_find(search->hooks, name, length);
    for (; entry && candidate->symbol.kind != SYMBOL_LABEL; entry = entry->next)
        if (first < 0 || (int)entry->value < first)
            first = (int)entry->value;
    return first;
}

static size_t possible_selectors(const struct search *search, const struct candidate *candidate,
                                 const size_t **found)
{
    const char *symbol = candidate->by_owner
                             ? body_owner_symbol(candidate->symbol.name, search->owner)
                             : candidate->symbol.name;
    if (!search->any_adds || !symbol)
        return 0;
    struct name_extent extent = candidate->by_owner ? name_measure(symbol) : candidate->extent;
    return prefilter_candidates(search->planner->prefilter, symbol, &extent, found);
}

static bool may_be_selected(const struct search *search, const struct candidate *candidate)
{
    if (!search->any_adds ||
        (!search->any_reaches && !name_may_be_attached(candidate->symbol.name, NULL)))
        return false;
    const size_t *found;
    for (size_t i = 0, count = possible_selectors(search, candidate, &found); i < count; i++) {
        const char *module = search->planner->selectors.items[found[i]].module;
        if (search->reaches[found[i]] ||
            (module && name_may_be_attached(candidate->symbol.name, module)))
            return true;
    }
    return false;
}

static int by_address_and_symbol(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->file_vaddr != b->file_vaddr)
        return a->file_vaddr < b->file_vaddr ? -1 : 1;
    return strcmp(a->symbol.name, b->symbol.name) ?: a->by_owner - b->by_owner;
}

static int prefilter_symbol(struct candidates *candidates, const struct search *search,
                            struct symbol symbol)
{
    struct candidate candidate = {symbol.file_vaddr, symbol, .extent = name_measure(symbol.name)};
    candidate.hook = find_hook(search, &candidate);
    if ((candidate.hook >= 0 || may_be_selected(search, &candidate)) &&
        TRY_PUSH(candidates->items, candidates->count, candidate) < 0)
        return -ENOMEM;
    candidate.hook = -1;
    candidate.by_owner = true;
    return search->any_adds && may_be_selected(search, &candidate)
               ? TRY_PUSH(candidates->items, candidates->count, candidate)
               : 0;
}

/* The first pass, which demangles nothing. */
static int prefilter_symbols(struct candidates *candidates, const struct search *search,
                             const struct module *module, const struct go_code *go)
{
    size_t position = 0;
    struct symbol symbol;
    while (module_next_symbol(module, &position, &symbol))
        if (symbol.kind != SYMBOL_DATA && symbol.kind != SYMBOL_IMPORT &&
            !go_code_owns_symbol(go, &symbol) && prefilter_symbol(candidates, search, symbol) < 0)
            return -ENOMEM;
    for (position = 0; module_is_stripped(module) && go_code_next_c_symbol(go, &position, &symbol);)
        if (prefilter_symbol(candidates, search, symbol) < 0)
            return -ENOMEM;
    if (candidates->count)
        qsort(candidates->items, candidates->count, sizeof *candidates->items,
              by_address_and_symbol);
    return 0;
}

/* The weakest match that selects this symbol. What is not a function that the program calls must be
 * named exactly. */
static enum match least_match(const struct candidate *candidate)
{
    if (candidate->extent.piece == NAME_COLD || candidate->extent.piece == NAME_RESOLVER)
        return MATCH_SYMBOL;
    return candidate->symbol.kind == SYMBOL_LABEL ? MATCH_NAME : MATCH_PATTERN;
}

void candidate_weigh(struct candidate *candidate, const struct selector *selector, size_t index,
                     enum match match)
{
    if (selector->excludes) {
        const struct selector *other = candidate->excluded_by;
        if (!other || selector->change > other->change ||
            (selector->change == other->change && selector->kind == SELECTOR_EXACT))
            candidate->excluded_by = selector;
        return;
    }
    if (selector->change > candidate->change)
        candidate->change = selector->change;
    if (match > candidate->match || (match == candidate->match && index < candidate->selector)) {
        candidate->match = match;
        candidate->selector = index;
    }
}

static int compare_with_selectors(struct search *search, struct candidate *candidate)
{
    const struct selectors *selectors = &search->planner->selectors;
    struct name *name = selectors->scratch;
    if (!candidate->by_owner)
        name_parse(name, candidate->symbol.name);
    else if (!body_parse_owner(name, candidate->symbol.name, search->owner))
        return 0;
    const size_t *found;
    for (size_t i = 0, count = possible_selectors(search, candidate, &found); i < count; i++) {
        const struct selector *selector = &selectors->items[found[i]];
        bool reaches = search->reaches[found[i]] ||
                       (selector->module && name_is_attached(name, selector->module));
        enum match match = reaches ? match_name(selector, name) : MATCH_NONE;
        if (match < least_match(candidate))
            continue;
        candidate_weigh(candidate, selector, found[i], match);
        if (!selector->excludes)
            search->adding[candidate->selector_count++] = found[i];
    }
    if (!candidate->match && candidate->hook < 0)
        return 0;
    size_t list_size = candidate->selector_count * sizeof(size_t), size = strlen(name->text) + 1;
    char *copy = objalloc_alloc(search->memory, list_size + size);
    if (!copy)
        return -ENOMEM;
    candidate->selectors = memcpy(copy, search->adding, list_size);
    candidate->name = memcpy(copy + list_size, name->text, size);
    return 0;
}

static int keep_matches(struct candidates *candidates, struct search *search)
{
    size_t kept = 0;
    struct candidate previous = {.symbol.name = ""};
    for (size_t i = 0; i < candidates->count; i++) {
        struct candidate candidate = candidates->items[i];
        if (!by_address_and_symbol(&candidate, &previous))
            continue;
        previous = candidate;
        if (compare_with_selectors(search, &candidate) < 0)
            return -ENOMEM;
        if (candidate.name || candidate.excluded_by)
            candidates->items[kept++] = candidate;
    }
    candidates->count = kept;
    return 0;
}

int candidates_find(struct candidates *candidates, struct planner *planner,
                    const struct plan_request *request, const struct module *module,
                    const struct go_code *go, struct objalloc *memory)
{
    *candidates = (struct candidates){0};
    size_t room = planner->selectors.count + 1;
    struct search search = {planner,
                            request,
                            memory,
                            .reaches = calloc(room, sizeof(bool)),
                            .adding = calloc(room, sizeof(size_t)),
                            .hooks = word_index_new(),
                            .owner = malloc(sizeof *search.owner)};
    int result = search.reaches && search.adding && search.hooks && search.owner ? prepare(&search)
                                                                                 : -ENOMEM;
    result = result ?: prefilter_symbols(candidates, &search, module, go);
    result = result ?: keep_matches(candidates, &search);
    if (!result && go->table.function_count && search.any_reaches)
        result = go_candidates_find(candidates, &planner->selectors, search.reaches, go, memory);
    word_index_free(search.hooks);
    free(search.owner);
    free(search.adding);
    free(search.reaches);
    return result;
}
