#include "analyzer/source/binary.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/select/name.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

static int open_build(struct binary *binary, const char *path, const char *build_id,
                      const char *folders, struct error *err)
{
    struct module *module = &binary->module;
    if (module_open(module, path, path, folders, err) < 0)
        return err->code;
    if (strcmp(module->file.build_id, build_id) == 0) {
        binary->path = memory_strdup(path);
        return 0;
    }
    module_close(module);
    return error_set(err, -ESTALE, "its build id is not the recorded one");
}

static int find_build(struct binary *binary, const char *path, const char *build_id,
                      struct error *err)
{
    AUTO_FREE char *folders = debug_file_folders();
    if (!folders)
        memory_exhausted();
    if (open_build(binary, path, build_id, folders, err) == 0)
        return 0;
    AUTO_FREE char *list = memory_strdup(folders);
    for (char *rest = list, *folder; *build_id && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *copy = memory_asprintf("%s/%s", folder, text_basename(path));
        struct error unused;
        if (*folder && open_build(binary, copy, build_id, folders, &unused) == 0)
            return 0;
    }
    return err->code;
}

bool symbol_is_rust(const char *symbol)
{
    enum { HASH_LENGTH = sizeof "17h0123456789abcdefE" - 1 };
    size_t stem = name_measure(symbol).stem;
    return syntax_starts_with(symbol, "_R") ||
           (syntax_starts_with(symbol, "_ZN") && stem > HASH_LENGTH &&
            syntax_starts_with(symbol + stem - HASH_LENGTH, "17h") &&
            strspn(symbol + stem - HASH_LENGTH + 3, "0123456789abcdef") == 16);
}

/* The vDSO's prefix tells its functions from the C library's, which call them. */
static size_t underscores(const struct symbol *symbol)
{
    return syntax_starts_with(symbol->name, "__vdso_") ? 0 : strspn(symbol->name, "_");
}

/* Among aliases the planner's choice for a pattern comes last, so that all views agree. */
static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return ORDER(a->file_vaddr, b->file_vaddr)
               ?: ORDER(b->binding == SYMBOL_LOCAL, a->binding == SYMBOL_LOCAL)
               ?: ORDER(underscores(b), underscores(a))
               ?: ORDER(b->binding, a->binding)
               ?: ORDER(strcspn(b->name, "@"), strcspn(a->name, "@"))
               ?: strcmp(b->name, a->name);
}

static void index_functions(struct binary *binary)
{
    struct symbol symbol;
    for (size_t position = 0; module_next_symbol(&binary->module, &position, &symbol);)
        if (symbol.size && (symbol.kind == SYMBOL_FUNCTION || symbol.kind == SYMBOL_IFUNC))
            ARRAY_PUSH(binary->functions, binary->function_count, symbol);
    ARRAY_SORT(binary->functions, binary->function_count, by_address);
    for (size_t i = 0; i < binary->function_count && !binary->has_rust; i++)
        binary->has_rust = symbol_is_rust(binary->functions[i].name);
}

int binary_open(struct binary **result, const char *path, const char *build_id, struct error *err)
{
    struct binary *binary = memory_calloc(1, sizeof *binary);
    if (find_build(binary, path, build_id, err) < 0) {
        free(binary);
        return err->code;
    }
    index_functions(binary);
    *result = binary;
    return 0;
}

struct binary *binary_adopt(const struct elf_file *file, const char *path)
{
    AUTO_FREE char *folders = debug_file_folders();
    if (!folders)
        memory_exhausted();
    struct binary *binary = memory_calloc(1, sizeof *binary);
    binary->path = memory_strdup(path);
    module_adopt(&binary->module, file, path, folders);
    index_functions(binary);
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    module_close(&binary->module);
    free(binary->functions);
    free(binary->path);
    free(binary);
}

static size_t functions_below(const struct binary *binary, uint64_t file_vaddr)
{
    size_t low = 0, high = binary->function_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (binary->functions[middle].file_vaddr < file_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct symbol *binary_function_before(const struct binary *binary, uint64_t file_vaddr)
{
    size_t count = functions_below(binary, file_vaddr + 1);
    return count ? &binary->functions[count - 1] : NULL;
}

const char *binary_symbol_at(const struct binary *binary, uint64_t file_vaddr)
{
    const struct symbol *before = binary_function_before(binary, file_vaddr);
    return before && file_vaddr - before->file_vaddr < before->size ? before->name : NULL;
}

struct symbol_range binary_symbols_starting(const struct binary *binary, uint64_t file_vaddr)
{
    size_t first = functions_below(binary, file_vaddr);
    size_t end = functions_below(binary, file_vaddr + 1);
    if (first >= end)
        return (struct symbol_range){0};
    return (struct symbol_range){binary->functions + first, binary->functions + end};
}
