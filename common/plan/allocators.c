#include "common/plan/allocators.h"

#include "common/plan/forwarding.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <fnmatch.h>

/* Compilers do not inline a larger function if they must also emit it out of line. */
enum { INLINABLE_BYTES_MAX = 512 };

/* A stripped file still has its allocator's messages and settings. */
static const struct known_allocator {
    const char *text;
    const char *function; /* a glob for one that only this allocator has */
    const char *reason;
} known_allocators[] = {
    {"mimalloc: warning: ", "mi_*alloc*", "mimalloc is linked in, and stripped or inlined"},
    {"<jemalloc>: Error in ", "*allocx", "jemalloc is linked in, and stripped or inlined"},
    {"TCMALLOC_RELEASE_RATE", "tc_*", "tcmalloc is linked in, and stripped or inlined"},
};

static const char RUST_ALLOCATOR_GONE[] =
    "Rust's global allocator is stripped, or inlined by link-time optimization";

struct survey {
    struct plan *plan;
    const struct plan_request *request;
    const struct module *module;
    bool has_known_allocator; /* defined here */
    bool imports_known_allocator;
    bool imports_rust_allocator, imports_posix_memalign;
    bool is_rust;
    /* Link-time optimization has made Rust's allocator local, and may have dropped arguments. */
    bool is_rust_internalized;
};

const char *allocators_hook_name(const char *symbol, size_t *length)
{
    static const char CRATE[] = "7___rustc";
    const char *crate =
        syntax_starts_with(symbol, "_RNvC") ? memmem(symbol, *length, CRATE, strlen(CRATE)) : NULL;
    if (!crate)
        return symbol;
    const char *name = crate + strlen(CRATE);
    name += strspn(name, "0123456789"); /* its length */
    name += *name == '_';               /* which this separates from a leading underscore */
    *length -= (size_t)(name - symbol);
    return name;
}

static bool has_text(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

/* NULL unless the function has a hook of the heap. */
static const char *hooked_as(const struct survey *survey, const struct plan_function *function)
{
    const struct plan_hook *hook =
        function->hook < 0 ? NULL : &survey->request->hooks[function->hook];
    return hook && hook->is_of_heap ? hook->symbol : NULL;
}

static struct plan_function *find_hooked(const struct survey *survey, const char *glob)
{
    for (size_t i = 0; i < survey->plan->function_count; i++) {
        const char *name = hooked_as(survey, &survey->plan->functions[i]);
        if (name && !fnmatch(glob, name, 0))
            return &survey->plan->functions[i];
    }
    return NULL;
}

static void unhook(const struct survey *survey, const char *glob)
{
    for (struct plan_function *function; (function = find_hooked(survey, glob));)
        function->hook = -1;
}

static bool is_rusts(const char *name)
{
    return syntax_starts_with(name, "__rust_") || syntax_starts_with(name, "__rg_");
}

static bool is_c_allocator(const void *context, const char *symbol, uint64_t file_vaddr)
{
    const struct survey *survey = context;
    if (symbol && strstr(symbol, "__rdl_")) /* Rust's default, in a shared libstd */
        return true;
    for (size_t i = 0; symbol && i < survey->request->hook_count; i++) {
        const struct plan_hook *hook = &survey->request->hooks[i];
        if (hook->is_of_heap && !strcmp(hook->symbol, symbol))
            return !is_rusts(symbol);
    }
    for (size_t i = 0; i < survey->plan->function_count; i++) {
        const struct plan_function *function = &survey->plan->functions[i];
        if (function->patch.function.file_vaddr == file_vaddr && hooked_as(survey, function))
            return !is_rusts(hooked_as(survey, function));
    }
    return false;
}

static bool is_wrapper(const struct survey *survey, const struct plan_function *function)
{
    struct forwarding forwarding = {&survey->plan->image, survey->module, is_c_allocator, survey};
    return forwarding_reaches_allocator(&forwarding, function->patch.function.file_vaddr);
}

/* Returns a mask of the known allocators that have a function here. */
static unsigned read_symbols(struct survey *survey)
{
    unsigned defined = 0;
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(survey->module, &position, &symbol);) {
        if (symbol.kind == SYMBOL_DATA || syntax_starts_with(symbol.name, "_Z"))
            continue;
        size_t length = strlen(symbol.name);
        const char *name = allocators_hook_name(symbol.name, &length);
        bool is_import = symbol.kind == SYMBOL_IMPORT;
        if (is_import) {
            survey->imports_rust_allocator |= !strcmp(name, "__rust_alloc");
            survey->imports_posix_memalign |= syntax_starts_with(name, "posix_memalign");
        } else if (!strcmp(name, "__rust_alloc_error_handler")) {
            survey->is_rust = true;
            survey->is_rust_internalized = symbol.binding == SYMBOL_LOCAL;
        }
        for (size_t i = 0; i < COUNT_OF(known_allocators); i++)
            if (!fnmatch(known_allocators[i].function, name, 0) &&
                is_c_allocator(survey, name, 0)) {
                survey->imports_known_allocator |= is_import;
                defined |= (unsigned)!is_import << i;
            }
    }
    survey->has_known_allocator = defined;
    return defined;
}

/* When no function of Rust's allocator remains: whether it called one that the hooks see. */
static bool rust_allocator_left_traces(const struct survey *survey)
{
    if (survey->imports_rust_allocator || survey->imports_known_allocator ||
        survey->has_known_allocator)
        return true;
    struct bytes names = elf_file_section_named(&survey->module->file, ".debug_str").bytes;
    /* The default allocator is the standard library's only user of posix_memalign. */
    return has_text(names, "raw_vec") ? has_text(names, "__rdl_alloc")
                                      : survey->imports_posix_memalign;
}

static const char *judge_rust(const struct survey *survey)
{
    /* Older compilers put the __rust_ functions in an object file of their own, where only
     * link-time optimization can inline them. They lead to the __rg_ ones of #[global_allocator].
     */
    if (find_hooked(survey, "__rust_alloc") && find_hooked(survey, "__rust_dealloc") &&
        find_hooked(survey, "__rg_alloc") && find_hooked(survey, "__rg_dealloc")) {
        unhook(survey, "__rg_*");
        return NULL;
    }
    const struct plan_function *allocate = find_hooked(survey, "__r*_alloc"),
                               *release = find_hooked(survey, "__r*_dealloc");
    bool is_seen = allocate
                       ? is_wrapper(survey, allocate) && (!release || is_wrapper(survey, release))
                       : rust_allocator_left_traces(survey);
    if (survey->is_rust_internalized)
        unhook(survey, is_seen ? "__r*alloc*" : "__r*_realloc");
    /* One that only returns may share its code with any other empty function. */
    if (!is_seen && release && release->patch.function.size <= sizeof(uint32_t))
        unhook(survey, "__r*_dealloc");
    if (is_seen)
        return NULL;
    return allocate ? "rustc may have inlined the #[global_allocator] into its callers"
                    : RUST_ALLOCATOR_GONE;
}

/* A program's own malloc or operator new lies in the same build as its callers. */
static const char *judge_own_allocator(const struct survey *survey)
{
    static const char *const names[] = {"malloc", "_Znwm", "_Znam"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct plan_function *function = find_hooked(survey, names[i]);
        if (function && function->patch.function.size <= INLINABLE_BYTES_MAX &&
            !is_wrapper(survey, function))
            return "the compiler may have inlined the program's own malloc or operator new into "
                   "its callers";
    }
    return NULL;
}

void allocators_judge(struct plan *plan, const struct plan_request *request,
                      const struct module *module)
{
    bool counts_heap = false;
    for (size_t i = 0; i < request->hook_count; i++)
        counts_heap |= request->hooks[i].is_of_heap;
    if (!counts_heap)
        return;
    struct survey survey = {.plan = plan, .request = request, .module = module};
    unsigned defined = read_symbols(&survey);
    struct bytes constants = elf_file_section_named(&module->file, ".rodata").bytes;
    /* Under a hook, a sanitizer's malloc would not recognise the loader as its caller, and would
     * report the loader's blocks as leaks. */
    if (find_hooked(&survey, "malloc") && has_text(constants, "sanitizer_allocator")) {
        unhook(&survey, "*");
        plan->unseen_heap = "a sanitizer's allocator must see its own callers";
        return;
    }
    /* A file that has the reason too is one of hwprof's own, and has the text from this code. */
    if (survey.is_rust ||
        (has_text(constants, "alloc/src/raw_vec") && !has_text(constants, RUST_ALLOCATOR_GONE)))
        plan->unseen_heap = judge_rust(&survey);
    if (!plan->unseen_heap && request->is_program && !survey.has_known_allocator)
        plan->unseen_heap = judge_own_allocator(&survey);
    /* Likewise for the texts of this table. */
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++)
        if (!(defined >> i & 1) && has_text(constants, known_allocators[i].text) &&
            !has_text(constants, known_allocators[i].reason))
            plan->unseen_heap = known_allocators[i].reason;
}
