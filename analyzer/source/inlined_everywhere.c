/* The functions that a selector would measure, had the compiler not inlined their calls. */
#include "analyzer/source/erased.h"
#include "analyzer/source/go_inlining.h"
#include "analyzer/source/name_list.h"
#include "analyzer/source/runtime_names.h"
#include "analyzer/source/source_module.h"
#include "common/select/body_name.h"
#include "common/select/match.h"
#include "common/select/prefilter.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

enum { SIGNATURE_LINES_MAX = 64 };

/* What one selector finds in one module. */
struct search {
    UT_hash_handle hh;
    struct source_inlined *found;
    const struct source_function **functions; /* of `found` */
    size_t count;
};

static bool is_of_system(const struct source_function *function)
{
    const char *file = function->file;
    if (!*file)
        return syntax_starts_with(function->name, "std::") ||
               syntax_starts_with(function->name, "__");
    static const char *const folders[] = {"/usr/include/", "/usr/lib/", "/rustc/", "/rust/deps/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (syntax_starts_with(file, folders[i]))
            return true;
    return strstr(file, "/include/c++/") || strstr(file, "/lib/rustlib/src/");
}

/* clang gives each co_await of a coroutine such a function, which is not in the source. */
static bool is_await_wrapper(const struct source_function *function)
{
    return strstr(function->name, ".__await_suspend_wrapper");
}

static bool wants_system_headers(const struct selector *selector)
{
    return runtime_name_is_std(selector->body + strspn(selector->body, "^:"));
}

/* Whether an exact selector matches, with no parameters and with any of its leading scopes. */
static bool matches_a_tail(const struct selector *selector, struct name *name)
{
    struct selector shorter = *selector;
    shorter.parameters = NULL;
    for (const char *tail = selector->path; tail; tail = syntax_next_scope(tail)) {
        shorter.path = (char *)tail;
        if (match_name(&shorter, name))
            return true;
    }
    return false;
}

static bool selects(const struct selector *selector, const struct source_function *function,
                    struct name *name)
{
    name_parse(name, function->name);
    if (function->body == SOURCE_ASYNC_FN && match_name(selector, name)) {
        source_function_parse(function, name);
        return true;
    }
    source_function_parse(function, name);
    /* DWARF has no parameters in these names, and no scopes in a bare one. */
    if (function->naming == SOURCE_BARE && selector->kind == SELECTOR_EXACT)
        return matches_a_tail(selector, name);
    struct selector relaxed = *selector;
    if (function->naming == SOURCE_PATH)
        relaxed.parameters = NULL;
    return match_name(&relaxed, name);
}

/* A coroutine's body has the row, under the name of its ramp. Returns false for another symbol. */
static bool parse_coroutine(struct name *name, const char *symbol, struct body_owner *room)
{
    enum body_kind kind = body_kind_of(symbol);
    return (kind == BODY_GCC_COROUTINE || kind == BODY_CLANG_COROUTINE) &&
           body_parse_owner(name, symbol, room);
}

/* DWARF does not place every function: line tables leave some out, gcc those that it merged, and
 * the linker may keep the copy of a unit that has no debug information. A coroutine has its body,
 * even if its ramp is inlined everywhere. Returns an array by function, which the caller frees. */
static bool *find_unplaced(const struct source_module *module, struct name *name)
{
    const struct function_index *index = module->index;
    bool *has_symbol = memory_calloc(index->function_count, sizeof *has_symbol);
    AUTO_FREE struct body_owner *room = memory_reallocarray(NULL, 1, sizeof *room);
    for (size_t i = 0; i < module->binary->function_count; i++) {
        const struct symbol *symbol = &module->binary->functions[i];
        const struct source_body *bodies;
        size_t body_count = function_index_bodies(index, symbol->file_vaddr, &bodies);
        struct symbol_range all = binary_symbols_starting(module->binary, symbol->file_vaddr);
        if (parse_coroutine(name, symbol->name, room))
            body_count = 0;
        else if (body_count && index->functions[bodies->function].naming != SOURCE_BARE &&
                 all.end - all.first == 1)
            continue;
        else
            name_parse(name, symbol->name);
        AUTO_FREE const struct source_function **named = NULL;
        size_t count = function_index_candidates(index, name, &named);
        /* An external function that has this very symbol rules out its file-local overloads. */
        bool is_known = count && named[0]->naming == SOURCE_SYMBOL && named[0]->is_external;
        for (size_t n = 0; n < count; n++)
            if (!is_known || named[n]->naming != SOURCE_PATH)
                has_symbol[named[n] - index->functions] |=
                    named[n]->is_external || named[n]->naming != SOURCE_SYMBOL || !body_count;
    }
    return has_symbol;
}

/* Finishes `inline_callers`. The caller frees the text. */
static char *describe(struct name_list *inline_callers, const struct source_function *function)
{
    AUTO_FREE char *names = name_list_finish(inline_callers);
    /* #[inline(never)] holds only for the code that builds the future. */
    if (function->body && inline_callers->count)
        return memory_asprintf(
            "it is async, and its body is inlined everywhere, into %s; select %s, "
            "or await it as a Pin<Box<dyn Future>>",
            names, inline_callers->count == 1 ? "that" : "those");
    const char *attribute = function->is_rust ? "#[inline(never)]" : "__attribute__((noinline))";
    if (!inline_callers->count)
        return memory_asprintf(
            "it is inlined everywhere, and no code of it is left; rebuild with the "
            "function marked %s",
            attribute);
    return memory_asprintf(
        "it is inlined everywhere, into %s; select %s, or rebuild with the function marked %s",
        names, inline_callers->count == 1 ? "that" : "those", attribute);
}

static void add_found(struct search *search, struct source_module *module,
                      const struct source_function *function, struct name *name)
{
    struct source_inlined found = {arena_strdup(&module->arena, name->text),
                                   function->name,
                                   module->path,
                                   NULL,
                                   function->file,
                                   function->line,
                                   function->body == SOURCE_ASYNC_FN};
    struct name_list inline_callers = {0};
    name_list_add_inline_callers(&inline_callers, module->index, function, name);
    found.reason = source_module_keep(module, describe(&inline_callers, function));
    size_t count = search->count;
    ARRAY_PUSH(search->functions, count, function);
    ARRAY_PUSH(search->found, search->count, found);
}

/* Whether the Rust function, whose name is parsed, only builds a future whose body stands for it.
 */
static bool builds_future(const struct function_index *index,
                          const struct source_function *function, struct name *name)
{
    if (function->naming != SOURCE_RUST || function->body)
        return false;
    AUTO_FREE char *own = memory_strdup(name->text);
    bool builds = false;
    for (size_t i = 0; i < index->function_count && !builds; i++) {
        const struct source_function *body = &index->functions[i];
        builds = (body->body == SOURCE_ASYNC_FN || (body->body && body->has_code)) &&
                 body->line - function->line < SIGNATURE_LINES_MAX &&
                 !strcmp(body->file, function->file) && body_parse_owner(name, body->name, NULL) &&
                 !strcmp(name->text, own);
    }
    name_parse(name, function->name);
    return builds;
}

static void run_search(struct search *search, struct source_module *module,
                       const struct selector *selector, bool with_system, struct name *name)
{
    const struct function_index *index = module->index;
    struct word_span key = prefilter_key(selector);
    for (size_t i = 0; i < index->function_count && search->count < SOURCE_INLINED_MAX; i++) {
        const struct source_function *function = &index->functions[i];
        if (function->has_code || !source_function_is_inlined(function) ||
            (!with_system && is_of_system(function)) ||
            !memmem(function->name, strlen(function->name), key.text ?: "", key.length) ||
            is_await_wrapper(function) || !selects(selector, function, name) ||
            builds_future(index, function, name))
            continue;
        if (!module->has_symbol) {
            module->has_symbol = find_unplaced(module, name);
            source_function_parse(function, name);
        }
        if (!module->has_symbol[i])
            add_found(search, module, function, name);
    }
}

static bool is_reached(const struct source_program *program, size_t number,
                       const struct selector *selector)
{
    const struct source_module *module = program->modules[number].module;
    bool reaches = selector->module
                       ? match_either_module(selector->module, module->path, module->real_path)
                       : !module->is_runtime;
    return reaches && !program->modules[number].is_newer;
}

static bool is_searchable(struct source_program *program, size_t number,
                          const struct selector *selector)
{
    return is_reached(program, number, selector) &&
           source_module_index(program->modules[number].module);
}

/* Each Go function of a module that the selector matches, and that has code of its own or not. */
static const struct go_inlined *next_in_go(struct source_program *program, size_t number,
                                           const struct selector *selector, bool has_code,
                                           const struct go_inlined *function)
{
    if (!is_reached(program, number, selector))
        return NULL;
    do
        function = go_inlining_next(program->modules[number].module, selector, function);
    while (function && (function->file_vaddr != 0) != has_code);
    return function;
}

/* Finishes `inline_callers`. The caller frees the text. */
static char *describe_go(struct name_list *inline_callers)
{
    AUTO_FREE char *names = name_list_finish(inline_callers);
    return memory_asprintf("it is inlined everywhere, into %s; select %s, or rebuild with the line "
                           "//go:noinline above the function",
                           names, inline_callers->count == 1 ? "that" : "those");
}

static struct source_inlined inlined_of_go(struct source_program *program, size_t number,
                                           const struct go_inlined *function)
{
    struct name_list inline_callers = {0};
    go_inlining_add_callers(&inline_callers, function, &program->name);
    AUTO_FREE char *reason = describe_go(&inline_callers);
    return (struct source_inlined){function->name, function->name,
                                   program->modules[number].module->path,
                                   arena_strdup(&program->arena, reason), .file = ""};
}

static struct source_partly_inlined partly_inlined_of_go(struct source_program *program,
                                                         size_t number,
                                                         const struct go_inlined *function)
{
    struct name_list inline_callers = {0};
    go_inlining_add_callers(&inline_callers, function, &program->name);
    AUTO_FREE char *names = name_list_finish(&inline_callers);
    return (struct source_partly_inlined){function->name, function->name,
                                          arena_strdup(&program->arena, names), number,
                                          function->file_vaddr};
}

/* NULL when the selector is not sought in this module, or it has no DWARF. */
static const struct search *search_module(struct source_program *program, size_t number,
                                          const struct selector *selector, bool is_miss)
{
    struct source_module *module = program->modules[number].module;
    if (!is_searchable(program, number, selector))
        return NULL;
    struct search *search;
    bool with_system =
        wants_system_headers(selector) || (is_miss && selector->kind == SELECTOR_EXACT);
    AUTO_FREE char *text = memory_asprintf("%d %s", with_system, selector->text);
    HASH_FIND_STR(module->searches, text, search);
    if (!search) {
        search = arena_alloc(&module->arena, 1, sizeof *search);
        const char *key = arena_strdup(&module->arena, text);
        HASH_ADD_KEYPTR(hh, module->searches, key, strlen(key), search);
        run_search(search, module, selector, with_system, &program->name);
    }
    return search;
}

size_t source_find_inlined(struct source_program *program, const struct selector *selector,
                           struct source_inlined **found)
{
    size_t count = 0;
    *found = NULL;
    for (size_t m = 0; m < program->module_count; m++) {
        const struct search *search = search_module(program, m, selector, false);
        for (size_t i = 0; search && i < search->count && count < SOURCE_INLINED_MAX; i++)
            ARRAY_PUSH(*found, count, search->found[i]);
        for (const struct go_inlined *function = NULL;
             count < SOURCE_INLINED_MAX &&
             (function = next_in_go(program, m, selector, false, function));)
            ARRAY_PUSH(*found, count, inlined_of_go(program, m, function));
    }
    return count;
}

size_t source_find_async(struct source_program *program, const struct selector *selector,
                         struct source_inlined **found)
{
    size_t count = 0;
    *found = NULL;
    struct word_span key = prefilter_key(selector);
    for (size_t m = 0; m < program->module_count; m++) {
        const struct source_module *module = program->modules[m].module;
        size_t total = is_searchable(program, m, selector) ? module->index->function_count : 0;
        for (size_t i = 0; i < total; i++) {
            const struct source_function *function = &module->index->functions[i];
            if (function->body != SOURCE_ASYNC_FN || !function->has_code ||
                !memmem(function->name, strlen(function->name), key.text ?: "", key.length) ||
                !selects(selector, function, &program->name))
                continue;
            const char *name = arena_strdup(&program->arena, program->name.text);
            name_parse(&program->name, function->name);
            AUTO_FREE char *reason = memory_asprintf(
                "it is async, but its code does not show that, as when it never completes under "
                "panic=abort; select '%s' to count its polls",
                program->name.text);
            ARRAY_PUSH(*found, count,
                       (struct source_inlined){name, function->name, module->path,
                                               arena_strdup(&program->arena, reason),
                                               function->file, function->line, true});
        }
    }
    return count;
}

static bool is_inlined_into_others(const struct function_index *index, size_t number)
{
    const struct source_function *function = &index->functions[number];
    bool only_into_itself =
        function->inline_caller_count == 1 && function->inline_callers[0] == number;
    return source_function_is_inlined(function) && !only_into_itself;
}

size_t source_find_partly_inlined(struct source_program *program, const struct selector *selector,
                                  struct source_partly_inlined **found)
{
    size_t count = 0;
    *found = NULL;
    struct word_span key = prefilter_key(selector);
    bool with_system = wants_system_headers(selector);
    AUTO_FREE struct body_owner *room = memory_reallocarray(NULL, 1, sizeof *room);
    for (size_t m = 0; m < program->module_count; m++) {
        for (const struct go_inlined *function = NULL;
             (function = next_in_go(program, m, selector, true, function));)
            ARRAY_PUSH(*found, count, partly_inlined_of_go(program, m, function));
        if (!is_searchable(program, m, selector))
            continue;
        const struct source_module *module = program->modules[m].module;
        const struct function_index *index = module->index;
        for (size_t i = 0; i < index->body_count; i++) {
            const struct source_body *body = &index->bodies[i];
            const struct source_function *function = &index->functions[body->function];
            if (!is_inlined_into_others(index, body->function) ||
                (!with_system && is_of_system(function)))
                continue;
            const char *symbol = binary_symbol_at(module->binary, body->file_vaddr);
            if (!symbol || !memmem(symbol, strlen(symbol), key.text ?: "", key.length) ||
                name_measure(symbol).piece == NAME_COLD || body_kind_of(symbol) == BODY_DESTROY)
                continue;
            if (!parse_coroutine(&program->name, symbol, room))
                name_parse(&program->name, symbol);
            if (!match_name(selector, &program->name))
                continue;
            const char *name = arena_strdup(&program->arena, program->name.text);
            struct name_list inline_callers = {0};
            name_list_add_inline_callers(&inline_callers, index, function, &program->name);
            AUTO_FREE char *names = name_list_finish(&inline_callers);
            const char *callers = inline_callers.count ? names : "some of its callers";
            ARRAY_PUSH(*found, count,
                       (struct source_partly_inlined){name, symbol,
                                                      arena_strdup(&program->arena, callers), m,
                                                      body->file_vaddr});
        }
    }
    return count;
}

/* A call spells only the end of a function's path. The caller frees the text. */
static char *explain_erased(struct source_program *program, size_t number,
                            const struct selector *selector)
{
    struct source_module *module = program->modules[number].module;
    const struct erased_function *erased;
    size_t count =
        selector->kind == SELECTOR_EXACT ? erased_find(module, &erased, &program->name) : 0;
    for (size_t i = 0; i < count; i++) {
        name_parse(&program->name, erased[i].name);
        if (!matches_a_tail(selector, &program->name))
            continue;
        name_parse(&program->name, binary_symbol_at(module->binary, erased[i].twin));
        return memory_asprintf(
            "it shares its code with '%s', into which the compiler merged it; select "
            "that, or make the two differ",
            program->name.text);
    }
    return NULL;
}

/* Of a function that has code and no symbol, as after gold's folding. The caller frees the text. */
static char *explain_folded(struct source_program *program, size_t number,
                            const struct selector *selector)
{
    const struct source_module *module = program->modules[number].module;
    const struct function_index *index = module->index;
    for (size_t i = 0; i < index->body_count; i++) {
        const struct source_body *body = &index->bodies[i], *all;
        size_t count = function_index_bodies(index, body->file_vaddr, &all);
        if (all->function == all[count - 1].function)
            continue;
        const char *kept = binary_symbol_at(module->binary, body->file_vaddr);
        if (!kept || !selects(selector, &index->functions[body->function], &program->name))
            continue;
        name_parse(&program->name, kept);
        if (!match_name(selector, &program->name))
            return memory_asprintf("it shares its code with '%s', into which the linker folded it; "
                                   "select that, or link without --icf",
                                   program->name.text);
    }
    return NULL;
}

/* A body is known by its panics. With panic=abort, one that never completes has none, and passes
 * for an ordinary closure. The caller frees the text. */
static char *explain_endless(struct source_program *program, const struct selector *selector)
{
    AUTO_FREE struct source_inlined *found = NULL;
    return source_find_async(program, selector, &found) ? memory_strdup(found->reason) : NULL;
}

char *source_explain_miss(struct source_program *program, const char *text)
{
    struct selector selector;
    struct error ignored;
    if (!*text || selector_parse(&selector, text, &ignored) < 0)
        return NULL;
    struct name_list inline_callers = {0};
    const struct source_function *any = NULL;
    AUTO_FREE char *other = NULL;
    bool has_searched = false;
    for (size_t m = 0; m < program->module_count; m++) {
        const struct search *search = search_module(program, m, &selector, true);
        if (search && !other)
            other = explain_erased(program, m, &selector) ?: explain_folded(program, m, &selector);
        if (search && !other && !has_searched) /* this one covers all modules */
            other = explain_endless(program, &selector);
        has_searched |= search != NULL;
        for (size_t i = 0; search && i < search->count; i++) {
            any = search->functions[i];
            name_list_add_inline_callers(&inline_callers, program->modules[m].module->index, any,
                                         &program->name);
        }
        for (const struct go_inlined *function = NULL;
             (function = next_in_go(program, m, &selector, false, function));)
            go_inlining_add_callers(&inline_callers, function, &program->name);
    }
    selector_free(&selector);
    if (any)
        return describe(&inline_callers, any);
    return inline_callers.count ? describe_go(&inline_callers)
           : other              ? memory_strdup(other)
                                : NULL;
}

void inlined_everywhere_forget(struct source_module *module)
{
    for (struct search *search = module->searches; search; search = search->hh.next) {
        free(search->found);
        free(search->functions);
    }
    HASH_CLEAR(hh, module->searches);
    free(module->has_symbol);
}
