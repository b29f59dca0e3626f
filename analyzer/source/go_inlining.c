#include "analyzer/source/go_inlining.h"

#include "common/go/runtime.h"
#include "common/select/go_name.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <ctype.h>
#include <errno.h>

enum { GETTER_BYTES_MAX = 32, SMALL_BYTES_MAX = 128 };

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

/* Whether -gcflags has -l for every package, or for the one that was named to `go build`, which is
 * taken to be main. */
static bool is_built_without_inlining(const struct source_module *module, const char *name)
{
    static const char key[] = "\nbuild\t-gcflags=";
    const struct elf_file *file = &module->binary->module.file;
    struct bytes info = elf_file_section_named(file, ".go.buildinfo").bytes;
    const char *start = info.size ? memmem(info.data, info.size, key, strlen(key)) : NULL;
    const char *end =
        start ? memchr(start + 1, '\n', info.size - (size_t)(start + 1 - (const char *)info.data))
              : NULL;
    if (!end)
        return false;
    start += strlen(key);
    start += *start == '"';
    AUTO_FREE char *flags = memory_asprintf("%.*s", (int)(end - start), start);
    bool applies =
        syntax_starts_with(flags, "all=") || (*flags == '-' && syntax_starts_with(name, "main."));
    for (char *rest = flags, *word; applies && (word = strsep(&rest, "= \""));)
        if (!strcmp(word, "-l") && (!rest || !isdigit((unsigned char)*rest)))
            return true;
    return false;
}

/* `line` is in the function, whose directives are among the comments above its declaration. */
static bool has_noinline_directive(struct source_files *files, const char *path, uint32_t line)
{
    const char *text;
    while ((text = source_file_line(files, path, line)) && !syntax_starts_with(text, "func "))
        line--;
    while (text && (text = source_file_line(files, path, --line)) &&
           (syntax_starts_with(text, "//") || *text == '\n'))
        if (syntax_starts_with(text, "//go:noinline"))
            return true;
    return false;
}

static bool is_closure(const char *name)
{
    for (const char *at = name; (at = strstr(at, ".func")); at++)
        if (isdigit((unsigned char)at[strlen(".func")]))
            return true;
    return false;
}

static bool has_frame(const struct go_table *table, const struct go_function *function)
{
    for (struct go_values sizes = go_frame_sizes(table, function); go_values_next(&sizes);)
        if (sizes.value > 0)
            return true;
    return false;
}

enum go_traceless go_inlining_traceless(struct source_module *module, uint64_t file_vaddr)
{
    const struct go_table *table = &open_table(module)->table;
    struct go_function function;
    struct go_frame frame;
    if (!go_function_at(table, file_vaddr, &function) ||
        function.flags & (GO_FUNCTION_NOT_GO | GO_FUNCTION_ASSEMBLY))
        return GO_TRACELESS_NEVER;
    uint64_t size = go_code_size(table, &function);
    if (size > SMALL_BYTES_MAX || is_built_without_inlining(module, function.name))
        return GO_TRACELESS_NEVER;
    if (function.flags & GO_FUNCTION_WRAPPER || is_closure(function.name))
        return GO_TRACELESS_SMALL;
    go_frames_at(table, &function, function.file_vaddr, &frame, 1);
    if (has_noinline_directive(&module->files, frame.file, frame.line))
        return GO_TRACELESS_NEVER;
    if (size > GETTER_BYTES_MAX || has_frame(table, &function))
        return GO_TRACELESS_SMALL;
    return source_file_line(&module->files, frame.file, frame.line) ? GO_TRACELESS_GETTER
                                                                    : GO_TRACELESS_UNKNOWN;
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
