#include "common/plan/go_candidates.h"

#include "common/select/go_name.h"
#include "common/select/word_index.h"
#include "common/util/push.h"

#include <libiberty/objalloc.h>

struct search {
    const struct selectors *selectors;
    const struct go_code *go;
    struct objalloc *memory;
    struct word_index *exact; /* selectors by their go_name_key */
    size_t exact_count;
    size_t *patterns, pattern_count;
    size_t *adding;           /* the selectors that add the function at hand */
    struct word_index *plain; /* the names that some selector matches, less those of wrappers */
};

static int index_selectors(struct search *search, const bool *reaches)
{
    for (size_t i = 0; i < search->selectors->count; i++) {
        const struct selector *selector = &search->selectors->items[i];
        if (!reaches[i])
            continue;
        if (selector->kind != SELECTOR_EXACT) {
            search->patterns[search->pattern_count++] = i;
            continue;
        }
        char key[GO_KEY_BYTES];
        size_t length = go_name_key(go_name_of_selector(selector), key);
        char *kept = objalloc_alloc(search->memory, length + 1);
        if (!kept || word_index_add(search->exact, memcpy(kept, key, length + 1), length, i) < 0)
            return -ENOMEM;
        search->exact_count++;
    }
    return 0;
}

/* Returns whether the selector matches the name, even if it cannot select the function. */
static bool compare(struct search *search, const struct go_function *function, size_t index,
                    struct candidate *candidate)
{
    const struct selector *selector = &search->selectors->items[index];
    enum match match = go_name_match(selector, function->name);
    if (match && (match > MATCH_PATTERN || selector->excludes ||
                  go_code_standing(search->go, function) == GO_BY_ANY_SELECTOR)) {
        candidate_weigh(candidate, selector, index, match);
        if (!selector->excludes)
            search->adding[candidate->selector_count++] = index;
    }
    return match;
}

static int consider(struct search *search, const struct go_function *function,
                    struct candidates *candidates)
{
    size_t length = strlen(function->name);
    struct candidate candidate = {
        function->file_vaddr,
        {function->name, function->file_vaddr, function->size, SYMBOL_FUNCTION, SYMBOL_GLOBAL},
        {length, length, NAME_WHOLE},
        function->name,
        .hook = -1,
        .is_go = true,
        .is_go_wrapper = function->flags & GO_FUNCTION_WRAPPER};
    bool is_matched = false;
    char key[GO_KEY_BYTES];
    const struct word_entry *entry =
        search->exact_count ? word_index_find(search->exact, key, go_name_key(function->name, key))
                            : NULL;
    for (; entry; entry = entry->next)
        is_matched |= compare(search, function, entry->value, &candidate);
    for (size_t i = 0; i < search->pattern_count; i++)
        is_matched |= compare(search, function, search->patterns[i], &candidate);
    if (is_matched && !candidate.is_go_wrapper &&
        word_index_add(search->plain, function->name, length, 0) < 0)
        return -ENOMEM;
    if (!candidate.match)
        return 0;
    size_t size = candidate.selector_count * sizeof(size_t);
    void *list = objalloc_alloc(search->memory, size);
    if (!list)
        return -ENOMEM;
    candidate.selectors = memcpy(list, search->adding, size);
    return TRY_PUSH(candidates->items, candidates->count, candidate);
}

/* Such a wrapper adapts the calling convention or the type arguments, and calls that function. */
static void drop_wrappers_of_one_name(const struct search *search, struct candidates *candidates)
{
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (!candidate->is_go_wrapper ||
            !word_index_find(search->plain, candidate->name, candidate->extent.length))
            candidates->items[kept++] = *candidate;
    }
    candidates->count = kept;
}

int go_candidates_find(struct candidates *candidates, const struct selectors *selectors,
                       const bool *reaches, const struct go_code *go, struct objalloc *memory)
{
    struct search search = {selectors,
                            go,
                            memory,
                            word_index_new(),
                            .patterns = calloc(selectors->count + 1, sizeof(size_t)),
                            .adding = calloc(selectors->count + 1, sizeof(size_t)),
                            .plain = word_index_new()};
    int result = search.exact && search.patterns && search.adding && search.plain
                     ? index_selectors(&search, reaches)
                     : -ENOMEM;
    for (size_t i = 0; !result && i < go->table.function_count; i++) {
        struct go_function function;
        if (go_function_by_index(&go->table, i, &function) && *function.name &&
            !(function.flags & GO_FUNCTION_NOT_GO))
            result = consider(&search, &function, candidates);
    }
    if (!result)
        drop_wrappers_of_one_name(&search, candidates);
    word_index_free(search.plain);
    free(search.adding);
    free(search.patterns);
    word_index_free(search.exact);
    return result;
}
