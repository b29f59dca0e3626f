#include "common/plan/inline_calls.h"

#include "common/patch/arch.h"
#include "common/patch/system_calls.h"
#include "common/plan/layout.h"
#include "common/select/syntax.h"
#include "common/util/push.h"
#include "common/util/util.h"

static int find_hook(const struct plan_request *request, const char *symbol)
{
    for (size_t i = 0; i < request->hook_count; i++)
        if (!strcmp(request->hooks[i].symbol, symbol))
            return (int)i;
    return -1;
}

/* libc's prctl and syscall have hooks. The loader and this library install no filter. */
static bool is_exempt(const char *path)
{
    static const char *const prefixes[] = {"libc.so", "libc-2.", "ld-linux", "ld-2.", "libhwprof"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (syntax_starts_with(basename(path), prefixes[i]))
            return true;
    return false;
}

/* Without cgo and CPU_FOLLOWS_GO, Go's threads have no thread-local storage, so a hook cannot run.
 * Nothing is measured either, so the library makes no system call that a filter could forbid. */
static bool uses_libc_threads(const struct module *module)
{
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(module, &position, &symbol);)
        if (symbol.kind == SYMBOL_IMPORT && syntax_starts_with(symbol.name, "pthread_create"))
            return true;
    return false;
}

int inline_calls_add(struct plan *plan, const struct plan_request *request,
                     const struct module *module, const struct runtimes *runtimes)
{
    int hook = find_hook(request, PLAN_SYSTEM_CALL), foreign_hook = -1;
    if (hook < 0 || is_exempt(request->path) || !system_calls_may_exist(&plan->image))
        return 0;
    plan->image.follows_go = CPU_FOLLOWS_GO && runtimes->found & RUNTIME_GO;
    if (plan->image.follows_go || (runtimes->found & RUNTIME_GO && uses_libc_threads(module)))
        foreign_hook = find_hook(request, PLAN_GO_SYSTEM_CALL);
    AUTO_FREE struct code_span *calls = NULL;
    size_t count = 0;
    int result = plan->image.functions ? 0 : layout_read_functions(&plan->image, module);
    result = result ?: system_calls_find(&plan->image, &calls, &count);
    for (size_t i = 0; !result && i < count; i++) {
        struct plan_function call = {
            .name = PLAN_SYSTEM_CALL,
            .symbol = PLAN_SYSTEM_CALL,
            .hook = runtimes_why_foreign(runtimes, calls[i].file_vaddr) ? foreign_hook : hook,
            .patch = {.function = calls[i], .is_system_call = true}};
        if (call.hook >= 0)
            result = TRY_PUSH(plan->functions, plan->function_count, call);
    }
    if (count)
        plan_sort(plan);
    return result;
}
