#include "analyzer/stats/diff/wanted.h"

#include "analyzer/profile/recorded_selectors.h"
#include "analyzer/util/text.h"
#include "common/select/match.h"
#include "common/util/util.h"

#include <string.h>

static bool passes_narrowing(const struct wanted_list *list, const char *symbol,
                             const struct profile_module *module)
{
    return !list->narrowing.count ||
           selectors_pick_aliased(&list->narrowing, symbol, module ? module->path : NULL,
                                  module ? module->real_path : NULL);
}

static void add_selector(struct wanted_list *list, const char *text, bool in_request)
{
    struct wanted *wanted;
    HASH_FIND_STR(list->items, text, wanted);
    struct selector selector;
    struct error ignored;
    if (wanted || !*text || selector_parse(&selector, text, &ignored) < 0)
        return;
    if (selector.excludes || !(in_request || passes_narrowing(list, selector.body, NULL))) {
        selector_free(&selector);
        return;
    }
    wanted = memory_calloc(1, sizeof *wanted);
    wanted->selector = selector;
    wanted->in_request = in_request;
    HASH_ADD_KEYPTR(hh, list->items, selector.text, strlen(selector.text), wanted);
}

static void add_recorded(void *list, const char *text)
{
    add_selector(list, text, false);
}

void wanted_collect(struct wanted_list *list, const struct comparison *comparison)
{
    *list = (struct wanted_list){0};
    const char *narrowing = comparison->request->functions;
    /* A name that was pasted from a report may not be a valid selector. */
    if (selectors_parse(&list->narrowing, narrowing ? narrowing : "", text_ignore, NULL) < 0)
        memory_exhausted();
    for (size_t i = 0; i < list->narrowing.count; i++)
        add_selector(list, list->narrowing.items[i].text, true);
    if (narrowing && !list->narrowing.count)
        return;
    for (int side = BASE; side < SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].run_count; i++)
            recorded_selectors_visit(comparison->sides[side].runs[i], add_recorded, list);
}

void wanted_free(struct wanted_list *list)
{
    struct wanted *wanted = list->items;
    HASH_CLEAR(hh, list->items);
    while (wanted) {
        struct wanted *next = wanted->hh.next;
        selector_free(&wanted->selector);
        free(wanted);
        wanted = next;
    }
    selectors_free(&list->narrowing);
}

size_t wanted_find(const struct wanted_list *list, const char *name, const char *symbol,
                   const struct profile_module *module, struct wanted ***found)
{
    *found = NULL;
    size_t count = 0;
    bool passes = symbol ? passes_narrowing(list, symbol, module)
                         : selectors_pick_text(&list->narrowing, name);
    struct name *parsed = list->narrowing.scratch;
    if (symbol)
        name_parse(parsed, symbol);
    else
        name_parse_text(parsed, name);
    for (struct wanted *wanted = list->items; wanted; wanted = wanted->hh.next) {
        const struct selector *selector = &wanted->selector;
        bool in_module = !selector->module || !module ||
                         match_either_module(selector->module, module->path, module->real_path);
        if (strcmp(selector->text, name) == 0 ||
            (passes && in_module && match_name(selector, parsed) != MATCH_NONE))
            ARRAY_PUSH(*found, count, wanted);
    }
    return count;
}
