#include "common/plan/inline_calls.h"

#include "common/patch/arch.h"
#include "common/patch/system_calls.h"
#include "common/patch/wait_points.h"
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

static int add_sandbox_calls(struct plan *plan, const struct plan_request *request,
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

static int add_wait_point(struct plan *plan, const struct plan_request *request, const char *symbol,
                          struct patch patch)
{
    patch.is_system_call = true;
    struct plan_function point = {
        .name = symbol, .symbol = symbol, .hook = find_hook(request, symbol), .patch = patch};
    return point.hook < 0 ? 0 : TRY_PUSH(plan->functions, plan->function_count, point);
}

/* Returns whether a selected function begins with the system call; see wait_points.h. */
static bool note_wrapper(struct plan *ordered, struct code_span call)
{
    enum { SETUP_BYTES_MAX = 16 };
    for (uint64_t back = 1; back <= SETUP_BYTES_MAX && back < call.file_vaddr; back++) {
        struct plan_function *function = plan_function_at(ordered, call.file_vaddr - back);
        if (!function || !function->selected || function->is_go)
            continue;
        uint32_t number =
            system_calls_number_from(&ordered->image, call.file_vaddr - back, call.file_vaddr);
        if (!number || number > UINT16_MAX)
            return false;
        function->wrapped = (struct wrapped_call){(uint16_t)number, (uint16_t)(back + call.size)};
        return true;
    }
    return false;
}

/* `planned` is how many of the plan's functions are in order. */
static int add_wait_site(struct plan *plan, const struct plan_request *request, size_t planned,
                         struct wait_site site)
{
    struct plan ordered = {
        .image = plan->image, .functions = plan->functions, .function_count = planned};
    struct code_span after = {site.instruction.file_vaddr + site.instruction.size, 0};
    struct plan_function *same = plan_function_at(&ordered, site.instruction.file_vaddr);
    if (plan_function_at(&ordered, after.file_vaddr) || (same && !same->patch.is_system_call))
        return 0;
    struct patch second = {after, .wait = PATCH_WAIT_AFTER,
                           .follows_wrapper =
                               !site.is_call && note_wrapper(&ordered, site.instruction)};
    int result = 0;
    if (same)
        same->patch.wait = PATCH_WAIT_TOO;
    else
        result =
            add_wait_point(plan, request, site.is_call ? HOOK_BEFORE_CANCELLABLE : HOOK_BEFORE_WAIT,
                           (struct patch){site.instruction, .wait = PATCH_WAIT_BEFORE});
    return result ?: add_wait_point(plan, request, HOOK_AFTER_WAIT, second);
}

/* The loader runs while thread-local storage is not ready, and Go has hooks of its own. */
static int add_waits(struct plan *plan, const struct plan_request *request,
                     const struct module *module, const struct runtimes *runtimes)
{
    if (find_hook(request, HOOK_BEFORE_WAIT) < 0 ||
        (is_exempt(request->path) && !syntax_starts_with(basename(request->path), "libc")) ||
        !system_calls_may_exist(&plan->image))
        return 0;
    AUTO_FREE struct wait_site *sites = NULL;
    size_t count = 0, planned = plan->function_count;
    int result = plan->image.functions ? 0 : layout_read_functions(&plan->image, module);
    result = result ?: wait_points_find(&plan->image, &sites, &count);
    for (size_t i = 0; !result && i < count; i++)
        if (!runtimes_why_foreign(runtimes, sites[i].instruction.file_vaddr))
            result = add_wait_site(plan, request, planned, sites[i]);
    if (count)
        plan_sort(plan);
    return result;
}

int inline_calls_add(struct plan *plan, const struct plan_request *request,
                     const struct module *module, const struct runtimes *runtimes)
{
    return add_sandbox_calls(plan, request, module, runtimes)
               ?: add_waits(plan, request, module, runtimes);
}
