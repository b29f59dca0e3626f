#include "common/plan/plan.h"

#include "common/patch/image.h"
#include "common/plan/allocators.h"
#include "common/plan/bodies.h"
#include "common/plan/choose.h"
#include "common/plan/go_code.h"
#include "common/plan/hazard.h"
#include "common/plan/ifunc.h"
#include "common/plan/inline_calls.h"
#include "common/plan/layout.h"
#include "common/plan/parts.h"
#include "common/plan/runtime.h"
#include "common/plan/self_check.h"
#include "common/select/match.h"

#include <errno.h>
#include <libiberty/objalloc.h>
#include <stdlib.h>
#include <sys/param.h>

struct owned_plan {
    struct plan plan; /* first, so that plan_free finds the rest */
    struct module module;
    struct runtimes runtimes;
    struct go_code go;
    struct objalloc *names;
    char build_id[2 * BUILD_ID_MAX + 1];
};

/* A function comes before a system call that is its first instruction. */
static int by_address(const void *left, const void *right)
{
    const struct patch *a = &((const struct plan_function *)left)->patch;
    const struct patch *b = &((const struct plan_function *)right)->patch;
    if (a->function.file_vaddr != b->function.file_vaddr)
        return a->function.file_vaddr < b->function.file_vaddr ? -1 : 1;
    return a->is_system_call - b->is_system_call ?: a->wait - b->wait;
}

void plan_sort(struct plan *plan)
{
    if (plan->function_count)
        qsort(plan->functions, plan->function_count, sizeof *plan->functions, by_address);
}

static void restrict_to(struct patch *patch, enum patch_verdict verdict, const char *reason)
{
    if (verdict > patch->verdict) {
        patch->verdict = verdict;
        patch->reason = reason;
    }
}

/* A set of addresses with false positives, which spares most symbols a search. */
enum { FILTER_BITS = 1 << 14 };

static size_t filter_bit(uint64_t file_vaddr)
{
    return file_vaddr / 16 % FILTER_BITS;
}

/* Restricts verdicts by all of a function's names, not just the one that was selected. */
static void judge_by_names(struct owned_plan *owned)
{
    struct plan *plan = &owned->plan;
    for (size_t i = 0; i < plan->function_count; i++) {
        struct patch *patch = &plan->functions[i].patch;
        const char *reason = runtimes_why_foreign(&owned->runtimes, patch->function.file_vaddr);
        if (plan->functions[i].is_go)
            continue;
        if (reason)
            restrict_to(patch, PATCH_REFUSED, reason);
        else if (patch->function.file_vaddr == owned->module.file.header->e_entry &&
                 !strcmp(plan->functions[i].symbol, "_start"))
            restrict_to(patch, PATCH_ENTRY_ONLY, "the program starts there, and it has no caller");
    }
    uint8_t filter[FILTER_BITS / 8] = {0};
    for (size_t i = 0; i < plan->function_count; i++)
        setbit(filter, filter_bit(plan->functions[i].patch.function.file_vaddr));
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(&owned->module, &position, &symbol);) {
        bool may_be_planned = isset(filter, filter_bit(symbol.file_vaddr)) &&
                              (symbol.kind == SYMBOL_FUNCTION || symbol.kind == SYMBOL_LABEL);
        struct plan_function *function =
            may_be_planned ? plan_function_at(plan, symbol.file_vaddr) : NULL;
        const struct hazard *hazard =
            function && !function->is_go ? hazard_of(symbol.name, owned->runtimes.found) : NULL;
        if (hazard)
            restrict_to(&function->patch, hazard->verdict, hazard->reason);
    }
    for (size_t i = 0; i < plan->function_count; i++) {
        struct plan_function *part = &plan->functions[i];
        const struct plan_function *owner =
            part->counted_as ? plan_function_at(plan, part->counted_as) : NULL;
        if (owner)
            restrict_to(&part->patch, owner->patch.verdict, owner->patch.reason);
    }
}

static bool needs_native_patch(const struct plan_function *function)
{
    return !function->is_go && function->patch.verdict != PATCH_REFUSED;
}

/* `patch` has one element for each function that needs it. */
static void adopt_patches(struct plan *plan, const struct patch *patch)
{
    for (size_t i = 0; i < plan->function_count; i++) {
        struct patch *adopted = &plan->functions[i].patch, by_name = *adopted;
        if (!needs_native_patch(&plan->functions[i]))
            continue;
        *adopted = *patch++;
        /* A name gives the better reason. */
        if (by_name.reason && adopted->verdict != PATCH_REFUSED) {
            adopted->verdict = by_name.verdict;
            adopted->reason = by_name.reason;
        }
    }
}

static int plan_patches(struct plan *plan, const struct module *module)
{
    struct patch *patches = calloc(plan->function_count, sizeof *patches);
    if (!patches)
        return -ENOMEM;
    for (size_t i = 0; i < plan->function_count; i++)
        patches[i] = plan->functions[i].patch;
    int result = layout_add_entries(&plan->image, module, patches, plan->function_count);
    size_t count = 0;
    for (size_t i = 0; i < plan->function_count; i++)
        if (needs_native_patch(&plan->functions[i]))
            patches[count++] = patches[i];
    result = result ?: layout_add_slots(&plan->image, module, hazard_passes_to_callers);
    result = result ?: patch_plan(&plan->image, patches, count);
    if (!result) {
        adopt_patches(plan, patches);
        parts_settle(plan);
    }
    free(patches);
    return result;
}

static int find_functions(struct owned_plan *owned, struct planner *planner,
                          const struct plan_request *request)
{
    struct plan *plan = &owned->plan;
    struct candidates candidates = {0};
    int result = layout_read_segments(&plan->image, &owned->module.file);
    bool is_go = owned->go.table.function_count;
    bool watches = bodies_watch_allocator(planner, &owned->module);
    if (!result && is_go)
        go_code_verify(&owned->go, &owned->module, &plan->image, request->is_program);
    result = result
                 ?: candidates_find(&candidates, planner, request, &owned->module, &owned->go,
                                    owned->names);
    if (!result && (candidates.count || is_go || watches)) {
        result = layout_read_functions(&plan->image, &owned->module);
        result =
            result
                ?: go_code_add_bounds(&owned->go, &plan->image, module_is_stripped(&owned->module));
    }
    if (!result && candidates.count) {
        result = ifunc_resolve(&candidates, request, &owned->module, &plan->image);
        result = result ?: bodies_sift(&candidates, &owned->module, &plan->image, owned->names);
        result = result ?: choose_functions(plan, planner, &candidates, owned->names);
        result = result ?: parts_choose(plan, &candidates, &owned->module, owned->names);
    }
    if (!result && (candidates.count || watches))
        result = bodies_assign(plan, planner, &owned->module, owned->names);
    free(candidates.items);
    return result;
}

static int fill(struct owned_plan *owned, struct planner *planner,
                const struct plan_request *request)
{
    struct plan *plan = &owned->plan;
    plan->build_id = memcpy(owned->build_id, owned->module.file.build_id, sizeof owned->build_id);
    /* libc and its kind hold no other language's runtime, and no FIPS module. */
    bool is_runtime = match_is_runtime(request->path);
    plan->image.shadow_stack = request->shadow_stack;
    if (!(owned->names = objalloc_create()) ||
        (!is_runtime && (go_code_open(&owned->go, &owned->module) < 0 ||
                         runtimes_find(&owned->runtimes, &owned->module, &owned->go.table) < 0)) ||
        find_functions(owned, planner, request) < 0)
        return -ENOMEM;
    allocators_judge(plan, request, &owned->module);
    plan->foreign = owned->runtimes.foreign;
    plan->foreign_count = owned->runtimes.foreign_count;
    if (plan->function_count)
        judge_by_names(owned);
    if (inline_calls_add(plan, request, &owned->module, &owned->runtimes) < 0)
        return -ENOMEM;
    if (!plan->function_count) {
        layout_free(&plan->image);
        module_close(&owned->module);
        return 0;
    }
    int result = is_runtime ? 0 : self_check_find(&plan->image, &owned->module);
    result = result ?: plan_patches(plan, &owned->module);
    result = result ?: go_code_plan(&owned->go, plan, request);
    module_close_symbols(&owned->module);
    return result;
}

int planner_plan(struct planner *planner, const struct plan_request *request, struct plan **plan,
                 struct error *err)
{
    struct owned_plan *owned = calloc(1, sizeof *owned);
    if (!owned)
        return error_set(err, -ENOMEM, "out of memory");
    int result = module_open(&owned->module, request->path, request->open_path ?: request->path,
                             planner->debug_folders, err);
    if (!result && fill(owned, planner, request) < 0)
        result = error_set(err, -ENOMEM, "out of memory for the functions of '%s'", request->path);
    if (result < 0)
        plan_free(&owned->plan);
    else
        *plan = &owned->plan;
    return result;
}

void plan_free(struct plan *plan)
{
    struct owned_plan *owned = (struct owned_plan *)plan;
    if (!owned)
        return;
    if (owned->names)
        objalloc_free(owned->names);
    free(owned->runtimes.foreign);
    for (size_t i = 0; i < plan->function_count; i++)
        free(plan->functions[i].go.moves);
    free(plan->functions);
    go_code_close(&owned->go);
    layout_free(&plan->image);
    module_close(&owned->module);
    free(owned);
}
