#include "analyzer/profile/sampled_select.h"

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
    return selectors_pick(selectors, function->symbol,
                          function->module ? function->module->path : NULL);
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
                      (!complaints && parsed.count && picks(&parsed, functions[i]));
        any |= selected[i];
    }
    selectors_free(&parsed);
    if (any)
        return 0;
    return complaints ? err->code : refuse(functions, count, selectors, err);
}
