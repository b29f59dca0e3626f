/* The caveats of one machine function, in words. */
#include "analyzer/source/go_inlining.h"
#include "analyzer/source/name_list.h"
#include "analyzer/source/recursion.h"
#include "analyzer/source/sharing.h"
#include "analyzer/util/text.h"
#include "common/select/body_name.h"
#include "common/util/util.h"

#include <inttypes.h>

struct answer {
    UT_hash_handle hh;
    struct source_caveats caveats;
    bool is_exported;
};

struct question {
    struct source_module *module;
    uint64_t file_vaddr;
    const char *symbol;
    struct name *scratch;
};

/* The source functions of a machine function. */
struct origins {
    const struct source_function **functions;
    size_t count;
    bool is_guess; /* by a name that has no scope */
};

/* Whether no other unit can have a copy. Link-time optimisation adds a suffix where one can. */
static bool is_local_to_unit(const struct question *question, const struct symbol *symbol)
{
    const char *name = question->symbol;
    return symbol && symbol->binding == SYMBOL_LOCAL && !name[name_measure(name).stem] &&
           (!name_is_mangled(name) || !strncmp(name, "_ZL", 3) || strstr(name, "_GLOBAL__N_"));
}

/* Whether a function that DWARF does not place at this address may yet be the symbol's. */
static bool may_be_origin(const struct question *question, const struct symbol *symbol,
                          const struct source_function *function, bool has_description)
{
    const struct source_span *span =
        function_index_span(question->module->index, question->file_vaddr);
    bool in_unit = span && span->unit == function->unit;
    switch (function->naming) {
    case SOURCE_BARE:
        return !function->has_code && (in_unit || !is_local_to_unit(question, symbol));
    case SOURCE_RUST:
        return !has_description;
    default:
        return !has_description && (function->is_external ? !span || !function->has_code || in_unit
                                                          : in_unit && !function->has_code);
    }
}

static struct origins find_origins(const struct question *question, const struct symbol *symbol)
{
    const struct function_index *index = question->module->index;
    struct origins origins = {0};
    name_parse(question->scratch, question->symbol);
    AUTO_FREE const struct source_function **named = NULL;
    size_t named_count = function_index_candidates(index, question->scratch, &named);
    const struct source_body *bodies;
    size_t body_count = function_index_bodies(index, question->file_vaddr, &bodies);
    for (size_t i = 0; i < body_count; i++)
        for (size_t n = 0; n < named_count; n++)
            if (named[n] == &index->functions[bodies[i].function])
                ARRAY_PUSH(origins.functions, origins.count, named[n]);
    bool has_description = origins.count;
    bool has_full_description = has_description && origins.functions[0]->naming != SOURCE_BARE;
    for (size_t n = 0; n < named_count && !has_full_description; n++) {
        if (!may_be_origin(question, symbol, named[n], has_description))
            continue;
        ARRAY_PUSH(origins.functions, origins.count, named[n]);
        origins.is_guess |= named[n]->naming == SOURCE_BARE;
    }
    /* An alias has no DWARF entry under its own name. */
    if (!origins.count || origins.is_guess)
        for (size_t i = 0; i < body_count; i++)
            ARRAY_PUSH(origins.functions, origins.count, &index->functions[bodies[i].function]);
    return origins;
}

/* gcc inlines a coroutine's body into its ramp, which is measured with it, and into its destroy
 * function, which runs none of it. The symbols of all three hold the ramp's. */
static bool is_only_in_own_coroutine(const struct question *question,
                                     const struct source_function *body)
{
    struct body_owner room;
    const char *ramp = body_kind_of(question->symbol) == BODY_GCC_COROUTINE
                           ? body_owner_symbol(question->symbol, &room)
                           : NULL;
    if (!ramp || body->inline_caller_count > SOURCE_INLINE_CALLERS_MAX)
        return false;
    for (size_t i = 0; i < body->inline_caller_count; i++)
        if (!strstr(question->module->index->functions[body->inline_callers[i]].name, ramp))
            return false;
    return true;
}

static char *describe_copies(const struct question *question, const struct origins *origins)
{
    struct name_list inline_callers = {0};
    bool inlined = false;
    for (size_t i = 0; i < origins->count; i++) {
        if (is_only_in_own_coroutine(question, origins->functions[i]))
            continue;
        inlined |= source_function_is_inlined(origins->functions[i]);
        name_list_add_inline_callers(&inline_callers, question->module->index,
                                     origins->functions[i], question->scratch);
    }
    AUTO_FREE char *names = name_list_finish(&inline_callers);
    if (!inlined)
        return NULL;
    return memory_asprintf("%s inlined into %s, where its calls are not counted",
                           origins->is_guess ? "it, or another function of its name, is" : "it is",
                           inline_callers.count ? names : "some of its callers");
}

/* The code that the C runtime adds to every program has no debug information, and is not inlined.
 */
static bool is_startup_code(const char *symbol)
{
    static const char *const names[] = {"_start",
                                        "_init",
                                        "_fini",
                                        "call_weak_fn",
                                        "frame_dummy",
                                        "__libc_csu_init",
                                        "__libc_csu_fini",
                                        "register_tm_clones",
                                        "deregister_tm_clones",
                                        "__do_global_dtors_aux",
                                        "_dl_relocate_static_pie"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(symbol, names[i]) == 0)
            return true;
    return false;
}

static const struct symbol *find_symbol(const struct question *question)
{
    struct symbol_range all =
        binary_symbols_starting(question->module->binary, question->file_vaddr);
    for (const struct symbol *symbol = all.first; symbol < all.end; symbol++)
        if (strcmp(symbol->name, question->symbol) == 0)
            return symbol;
    return all.first ? all.end - 1 : NULL;
}

static void add_inlining(struct answer *answer, const struct question *question)
{
    struct source_module *module = question->module;
    const struct function_index *index = module->index;
    struct source_caveats *caveats = &answer->caveats;
    const struct symbol *symbol = find_symbol(question);
    answer->is_exported = symbol && symbol->binding != SYMBOL_LOCAL;
    if (!index) {
        caveats->unknown = "has no debug information";
        return;
    }
    struct origins origins = find_origins(question, symbol);
    caveats->inlined = source_module_keep(module, describe_copies(question, &origins));
    if (!caveats->inlined && symbol &&
        recursion_may_be_replaced(module, symbol, origins.count ? origins.functions[0] : NULL,
                                  question->scratch))
        caveats->inlined = "it is recursive, and the compiler seems to have turned calls of itself "
                           "into a loop, whose rounds are not counted";
    caveats->is_future_body = origins.count && origins.functions[0]->body;
    if (origins.count && *origins.functions[0]->file) {
        caveats->file = origins.functions[0]->file;
        caveats->line = origins.functions[0]->line;
    }
    if (index->gap)
        caveats->unknown = index->gap;
    else if (!origins.count && !function_index_span(index, question->file_vaddr) &&
             !is_startup_code(question->symbol) && strncmp(question->symbol, "_ZT", 3) != 0)
        caveats->unknown = "has no debug information for some of them";
    free(origins.functions);
}

static void add_sharing(struct source_caveats *caveats, const struct question *question)
{
    struct source_module *module = question->module;
    struct sharing sharing =
        sharing_find(module, question->file_vaddr, question->symbol, question->scratch);
    AUTO_FREE const char **symbols = sharing.symbols;
    if (!sharing.count)
        return;
    struct name_list others = {0};
    for (size_t i = 0; i < sharing.count; i++)
        name_list_add(&others, symbols[i], question->scratch);
    AUTO_FREE char *names = name_list_finish(&others);
    const char *verb = sharing.is_guess ? "seems to share" : "shares";
    caveats->shared = source_module_keep(
        module,
        sharing.is_stub
            ? memory_asprintf("it %s its code with %s", verb, names)
            : memory_asprintf("it %s its code with %s, whose calls are counted with its own", verb,
                              names));
    if (sharing.is_stub && !caveats->inlined)
        caveats->inlined = source_module_keep(
            module,
            memory_asprintf("the compiler may have sent its callers straight to %s", names));
    caveats->alias_count = sharing.same_address;
    caveats->aliases = arena_alloc(&module->arena, sharing.count, sizeof *symbols);
    memcpy(caveats->aliases, symbols, sharing.count * sizeof *symbols);
}

/* Go neither merges functions nor turns recursion into loops. */
static char *describe_go_copies(const struct question *question)
{
    const struct go_inlined *function = go_inlining_of(question->module, question->symbol);
    if (!function)
        return NULL;
    struct name_list inline_callers = {0};
    go_inlining_add_callers(&inline_callers, function, question->scratch);
    AUTO_FREE char *names = name_list_finish(&inline_callers);
    return memory_asprintf("it is inlined into %s, where its calls are not counted", names);
}

static void add_go_inlining(struct source_caveats *caveats, const struct question *question)
{
    caveats->inlined = source_module_keep(question->module, describe_go_copies(question));
    enum go_traceless traceless =
        caveats->inlined ? GO_TRACELESS_NEVER
                         : go_inlining_traceless(question->module, question->file_vaddr);
    if (traceless != GO_TRACELESS_NEVER)
        caveats->traceless = "it is so small that Go may have inlined it without a trace, and such "
                             "calls are not counted";
    if (traceless == GO_TRACELESS_GETTER)
        caveats->inlined = caveats->traceless;
    if (traceless == GO_TRACELESS_UNKNOWN)
        caveats->unknown = "has Go functions so small that they can be inlined without a trace";
}

static const struct answer *answer_to(const struct question *question)
{
    struct source_module *module = question->module;
    AUTO_FREE char *key = memory_asprintf("%" PRIx64 " %s", question->file_vaddr, question->symbol);
    struct answer *answer;
    HASH_FIND_STR(module->answers, key, answer);
    if (answer)
        return answer;
    answer = arena_alloc(&module->arena, 1, sizeof *answer);
    const char *kept = arena_strdup(&module->arena, key);
    HASH_ADD_KEYPTR(hh, module->answers, kept, strlen(kept), answer);
    if (go_inlining_covers(module, question->file_vaddr)) {
        add_go_inlining(&answer->caveats, question);
        return answer;
    }
    source_module_index(module);
    if (!module->binary) {
        answer->caveats.unknown = module->problem;
        return answer;
    }
    add_inlining(answer, question);
    add_sharing(&answer->caveats, question);
    return answer;
}

/* A header may define a function inline, and leave its one out-of-line copy to a library. */
static const char *copies_elsewhere(struct source_program *program, const struct question *question)
{
    for (size_t m = 0; m < program->module_count; m++) {
        struct source_module *other = program->modules[m].module;
        if (other == question->module || program->modules[m].is_newer || other->is_runtime)
            continue;
        const struct function_index *index = source_module_index(other);
        for (const struct source_function *function = NULL;
             index && (function = function_index_named(index, question->symbol, function));) {
            /* Two modules may each have a C function of one name. */
            if (!function->is_external || !function->inline_caller_count ||
                (function->has_code && !name_is_mangled(function->name)))
                continue;
            struct name_list inline_callers = {0};
            name_list_add_inline_callers(&inline_callers, index, function, question->scratch);
            AUTO_FREE char *names = name_list_finish(&inline_callers);
            AUTO_FREE char *text =
                memory_asprintf("it is inlined into %s in %s, where its calls are not counted",
                                names, text_basename(other->path));
            return arena_strdup(&program->arena, text);
        }
    }
    return NULL;
}

struct source_caveats source_caveats_of(struct source_program *program, size_t module,
                                        uint64_t file_vaddr, const char *symbol)
{
    if (program->modules[module].is_newer)
        return (struct source_caveats){.unknown = "has no build id, and has changed since the run"};
    const struct question question = {program->modules[module].module, file_vaddr, symbol,
                                      &program->name};
    const struct answer *answer = answer_to(&question);
    struct source_caveats caveats = answer->caveats;
    if (!caveats.inlined && answer->is_exported)
        caveats.inlined = copies_elsewhere(program, &question);
    return caveats;
}

void source_unknown_add(struct source_unknown *unknown, const char *path, const char *cause)
{
    enum { MODULES_NAMED = 4 };
    if (!cause || unknown->module_count++ > MODULES_NAMED)
        return;
    AUTO_FREE char *before = unknown->sentence;
    if (!before)
        unknown->sentence =
            memory_asprintf("hwprof cannot tell which functions have inlined copies, whose "
                            "calls are not counted: %s %s",
                            text_basename(path), cause);
    else if (unknown->module_count <= MODULES_NAMED)
        unknown->sentence = memory_asprintf("%s; %s %s", before, text_basename(path), cause);
    else
        unknown->sentence = memory_asprintf("%s; likewise for other modules", before);
}

void caveats_forget(struct source_module *module)
{
    HASH_CLEAR(hh, module->answers);
}
