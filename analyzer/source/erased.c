#include "analyzer/source/erased.h"

#include "analyzer/source/lines.h"
#include "analyzer/source/machine_code.h"
#include "analyzer/source/runtime_names.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <ctype.h>

/* A name in the source that arguments follow. */
struct written_call {
    struct token qualifier; /* what precedes "::", if anything does */
    struct token name;
    bool is_method;
};

/* Operators, `?`, `for` and drops call methods of traits, and closures go by any name. */
static bool is_called_by_name(const struct name *name)
{
    return !runtime_name_is_std(name->plain) && !strstr(name->text, " as ") &&
           !strstr(name->text, " for ") && !strchr(name->text, '{') &&
           !strstr(name->text, "__rust");
}

static struct token after_brackets(struct token token)
{
    int depth = 0;
    do {
        depth += token_nesting(token);
        token = token_after(token);
    } while (token.length && depth > 0);
    return token;
}

/* Whether the symbol holds the word as an identifier of its own. */
static bool spells(const char *symbol, struct token word)
{
    AUTO_FREE char *mangled = memory_asprintf("%zu%.*s", word.length, (int)word.length, word.text);
    AUTO_FREE char *escaped = memory_asprintf("%zu_%.*s", word.length, (int)word.length, word.text);
    return token_is(word, symbol) || strstr(symbol, mangled) || strstr(symbol, escaped);
}

static bool any_spells(struct symbol_range names, struct token word)
{
    for (const struct symbol *name = names.first; name < names.end; name++)
        if (spells(name->name, word))
            return true;
    return false;
}

/* Of the calls in an expression such as `a::b(x).c(y)`: the one that has a name of the callee, or
 * else the first. Older compilers give every call in it the column of its start. */
static struct written_call read_call(struct token token, struct symbol_range callee)
{
    struct written_call first = {0}, call = {0};
    while (token.length && (isalpha((unsigned char)*token.text) || *token.text == '_')) {
        call.name = token;
        token = token_after(token);
        if (token_is(token, "(")) {
            if (any_spells(callee, call.name))
                return call;
            first = first.name.length ? first : call;
        } else if (token_is(token, "::") && token_is(token_after(token), "<")) {
            return (struct written_call){0};
        }
        while (token_is(token, "(") || token_is(token, "[") || token_is(token, "?"))
            token = after_brackets(token);
        call = (struct written_call){.is_method = token_is(token, "."),
                                     .qualifier =
                                         token_is(token, "::") ? call.name : (struct token){0}};
        if (!call.is_method && !call.qualifier.length)
            break;
        token = token_after(token);
    }
    return first;
}

/* Variables and `use ... as` give a function other names too. */
static bool names_other_function(struct source_module *module, const char *path,
                                 const struct written_call *call, struct symbol_range callee,
                                 const struct name *callee_name, const char *callee_path)
{
    struct source_files *files = &module->files;
    if (!call->name.length)
        return false;
    if (any_spells(callee, call->name))
        return call->qualifier.length && callee.end - callee.first == 1 &&
               !memmem(callee_name->text, strlen(callee_name->text), call->qualifier.text,
                       call->qualifier.length) &&
               (source_file_declares(files, path, "mod", call->qualifier) ||
                source_file_declares(files, path, "struct", call->qualifier)) &&
               source_file_declares(files, path, "fn", call->name) &&
               !source_file_declares(files, path, "pub", (struct token){"use", 3});
    return source_file_declares(files, path, "fn", call->name) ||
           (callee_path && source_file_declares(files, callee_path, "fn", call->name));
}

static void add_erased(struct source_module *module, uint64_t twin, const struct written_call *call)
{
    AUTO_FREE char *name = memory_asprintf(
        "%.*s%s%.*s", (int)call->qualifier.length, call->qualifier.text ?: "",
        call->qualifier.length ? "::" : "", (int)call->name.length, call->name.text);
    ARRAY_PUSH(module->erased, module->erased_count,
               (struct erased_function){twin, arena_strdup(&module->arena, name)});
}

static void check_call(struct source_module *module, struct lines *lines,
                       const struct code_call *call, struct name *scratch)
{
    struct symbol_range callee = binary_symbols_starting(module->binary, call->target);
    struct source_place place =
        callee.first ? lines_place(lines, call->file_vaddr) : (struct source_place){0};
    AUTO_FREE char *path = place.file;
    if (!path)
        return;
    struct written_call written =
        read_call(token_at(&module->files, path, place.line, place.column), callee);
    if (!written.name.length)
        return;
    name_parse(scratch, callee.first->name);
    AUTO_FREE char *callee_path = lines_place(lines, call->target).file;
    if (symbol_is_rust(callee.first->name) && is_called_by_name(scratch) &&
        names_other_function(module, path, &written, callee, scratch, callee_path))
        add_erased(module, call->target, &written);
}

static void check_module(struct source_module *module, struct name *scratch)
{
    const struct binary *binary = module->binary;
    struct lines *lines = NULL;
    for (size_t i = 0; i < binary->function_count; i++) {
        const struct symbol *caller = &binary->functions[i];
        if (!symbol_is_rust(caller->name) || (i && caller[-1].file_vaddr == caller->file_vaddr))
            continue;
        lines = lines ?: lines_open(binary);
        struct code_calls code =
            code_find_calls(&module->image, (struct code_span){caller->file_vaddr, caller->size});
        for (size_t c = 0; lines && c < code.count; c++)
            check_call(module, lines, &code.calls[c], scratch);
        free(code.calls);
    }
    lines_close(lines);
}

static int by_twin(const void *left, const void *right)
{
    const struct erased_function *a = left, *b = right;
    return ORDER(a->twin, b->twin) ?: strcmp(a->name, b->name);
}

size_t erased_find(struct source_module *module, const struct erased_function **found,
                   struct name *scratch)
{
    if (!module->erased_known && source_module_index(module) && module->binary->has_rust) {
        check_module(module, scratch);
        ARRAY_SORT(module->erased, module->erased_count, by_twin);
    }
    module->erased_known = true;
    *found = module->erased;
    return module->erased_count;
}
