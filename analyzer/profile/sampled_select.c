#include "analyzer/profile/sampled_select.h"

#include "analyzer/util/text.h"
#include "common/select/body_name.h"
#include "common/select/selectors.h"
#include "common/util/near_miss.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

static void keep_complaint(void *err, const char *text)
{
    error_set(err, -EINVAL, "%s", text);
}

static bool picks(const struct selectors *selectors, const struct sampled_function *function)
{
    if (!*function->symbol)
        return selectors_pick_text(selectors, function->name);
    const struct sampled_module *module = function->module;
    return selectors_pick_aliased(selectors, function->symbol, module ? module->path : NULL,
                                  module ? module->loaded_path : NULL);
}

/* The code of an async function, a coroutine or an OpenMP region has another symbol. */
static bool picks_owner(const struct selectors *selectors, const struct sampled_function *function)
{
    if (!body_kind_of(function->symbol))
        return false;
    AUTO_FREE struct name *name = memory_reallocarray(NULL, 1, sizeof *name);
    struct body_owner room;
    return body_parse_owner(name, function->symbol, &room) &&
           selectors_pick_text(selectors, name->text);
}

static int refuse(struct sampled_function *const *functions, size_t count, const char *selectors,
                  struct error *err)
{
    AUTO_FREE const char **names = memory_calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        names[i] = functions[i]->name;
    const char *near = near_miss_find(selectors, names, count);
    if (near)
        return error_set(err, -ENOENT, "no sampled function matches '%s'; did you mean '%s'?",
                         selectors, near);
    return error_set(err, -ENOENT, "no sampled function matches '%s'", selectors);
}

int sampled_select(struct sampled_function *const *functions, size_t count, const char *selectors,
                   bool *selected, struct error *err)
{
    struct selectors parsed;
    int complaints = selectors_parse(&parsed, selectors, keep_complaint, err);
    if (complaints < 0)
        memory_exhausted();
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        selected[i] = strcmp(functions[i]->name, selectors) == 0 ||
                      (!complaints && parsed.count &&
                       (picks(&parsed, functions[i]) || picks_owner(&parsed, functions[i])));
        any |= selected[i];
    }
    selectors_free(&parsed);
    if (any)
        return 0;
    return complaints ? err->code : refuse(functions, count, selectors, err);
}

static bool names_only(const char *text, struct sampled_function *const *rivals, size_t count,
                       const struct sampled_function *function)
{
    struct selectors parsed;
    struct error ignored;
    bool is_right = selectors_parse(&parsed, text, keep_complaint, &ignored) == 0 &&
                    parsed.count == 1 && parsed.items[0].kind == SELECTOR_EXACT &&
                    picks(&parsed, function);
    for (size_t i = 0; i < count && is_right; i++)
        is_right = !picks(&parsed, rivals[i]);
    selectors_free(&parsed);
    return is_right;
}

char *sampled_selector(const struct samples *samples, const struct sampled_function *function)
{
    AUTO_FREE struct name *name = memory_reallocarray(NULL, 1, sizeof *name);
    name_parse(name, function->symbol);
    const char *colon = strrchr(name->plain, ':'), *word = colon ? colon + 1 : name->plain;
    AUTO_FREE struct sampled_function **rivals = NULL;
    size_t count = 0;
    for (size_t f = 0; f < samples->function_count; f++) {
        struct sampled_function *other = samples->functions[f];
        /* A PLT entry has the name of its function, and no symbol. */
        if (other != function && !other->inlined && *other->symbol && strstr(other->name, word))
            ARRAY_PUSH(rivals, count, other);
    }
    AUTO_FREE char *whole_path = memory_asprintf("::%s", name->plain);
    AUTO_FREE char *quoted = memory_asprintf("\"%s\"", function->name);
    const char *const forms[] = {name->plain, whole_path, function->name, quoted, function->symbol};
    const char *module = text_basename(function->module->path);
    for (size_t i = 0; i < 2 * COUNT_OF(forms); i++) {
        char *text = memory_asprintf("%s%s%s", forms[i / 2], i % 2 ? "@" : "", i % 2 ? module : "");
        if (names_only(text, rivals, count, function))
            return text;
        free(text);
    }
    return memory_asprintf("%s@%s", function->symbol, module);
}
