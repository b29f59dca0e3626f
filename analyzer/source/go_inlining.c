#include "analyzer/source/go_inlining.h"

#include "common/go/runtime.h"
#include "common/select/go_name.h"

#include <errno.h>

struct go_inlining {
    struct go_table table; /* empty for a module without Go */
    struct go_inlined *functions;
    bool is_indexed;
};

static struct go_inlining *open_table(struct source_module *module)
{
    struct error ignored;
    if (module->go)
        return module->go;
    module->go = memory_calloc(1, sizeof *module->go);
    if (source_module_binary(module) &&
        go_table_open(&module->go->table, &module->binary->module, &ignored) == -ENOMEM)
        memory_exhausted();
    return module->go;
}

static void add_copy(struct source_module *module, const char *name, const char *caller)
{
    struct go_inlined *function;
    HASH_FIND_STR(module->go->functions, name, function);
    if (!function) {
        function = arena_alloc(&module->arena, 1, sizeof *function);
        function->name = name;
        HASH_ADD_KEYPTR(hh, module->go->functions, name, strlen(name), function);
    }
    uint8_t count = function->caller_count;
    if (count > SOURCE_INLINE_CALLERS_MAX || (count && function->callers[count - 1] == caller))
        return;
    if (count < SOURCE_INLINE_CALLERS_MAX)
        function->callers[count] = caller;
    function->caller_count++;
}

static struct go_inlined *all_functions(struct source_module *module)
{
    struct go_inlining *go = open_table(module);
    struct go_function function;
    if (go->is_indexed)
        return go->functions;
    go->is_indexed = true;
    for (size_t i = 0; i < go->table.function_count; i++) {
        if (!go_function_by_index(&go->table, i, &function))
            continue;
        for (size_t call = 0, count = go_inlined_count(&go->table, &function); call < count; call++)
            add_copy(module, go_inlined_name(&go->table, &function, call), function.name);
    }
    for (size_t i = 0; i < go->table.function_count; i++) {
        struct go_inlined *inlined = NULL;
        if (go_function_by_index(&go->table, i, &function))
            HASH_FIND_STR(go->functions, function.name, inlined);
        if (inlined && !inlined->file_vaddr)
            inlined->file_vaddr = function.file_vaddr;
    }
    return go->functions;
}

bool go_inlining_covers(struct source_module *module, uint64_t file_vaddr)
{
    struct go_function function;
    return go_function_at(&open_table(module)->table, file_vaddr, &function) &&
           !(function.flags & GO_FUNCTION_NOT_GO);
}

const struct go_inlined *go_inlining_of(struct source_module *module, const char *name)
{
    struct go_inlined *all = all_functions(module), *function;
    HASH_FIND_STR(all, name, function);
    return function;
}

const struct go_inlined *go_inlining_next(struct source_module *module,
                                          const struct selector *selector,
                                          const struct go_inlined *previous)
{
    const struct go_inlined *function = previous ? previous->hh.next : all_functions(module);
    /* There may be thousands of exact selectors, and their last word rules most names out. */
    char key[GO_KEY_BYTES] = "";
    if (selector->kind == SELECTOR_EXACT)
        go_name_key(go_name_of_selector(selector), key);
    const char *word = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
    for (; function; function = function->hh.next) {
        enum match match = *function->name && strstr(function->name, word)
                               ? go_name_match(selector, function->name)
                               : MATCH_NONE;
        if (match > MATCH_PATTERN || (match && !go_runtime_has_package_of(function->name)))
            break;
    }
    return function;
}

void go_inlining_add_callers(struct name_list *list, const struct go_inlined *function,
                             struct name *scratch)
{
    for (size_t i = 0; i < function->caller_count && i < SOURCE_INLINE_CALLERS_MAX; i++) {
        char short_name[GO_KEY_BYTES];
        go_name_key(function->callers[i], short_name);
        name_list_add(list, short_name, scratch);
    }
    list->is_partial |= function->caller_count > SOURCE_INLINE_CALLERS_MAX;
}

void go_inlining_forget(struct source_module *module)
{
    if (!module->go)
        return;
    HASH_CLEAR(hh, module->go->functions);
    go_table_close(&module->go->table);
    free(module->go);
}
