#include "common/plan/go_code.h"

#include "common/go/fips.h"
#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/plan/layout.h"
#include "common/select/syntax.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <sys/param.h>

#define SAMPLING_WORKS "; `hwprof record` without -f samples it all the same"

int go_code_open(struct go_code *go, const struct module *module)
{
    *go = (struct go_code){0};
    struct error ignored;
    int result = go_table_open(&go->table, module, &ignored);
    go->runtime = go_runtime_find(&go->table);
    return result == -ENOMEM ? result : 0;
}

void go_code_close(struct go_code *go)
{
    go_table_close(&go->table);
}

/* `hwprof list` takes any file for the program. */
static bool is_shared_library(const struct elf_file *file)
{
    return file->header->e_type == ET_DYN && !elf_file_segment(file, PT_INTERP) &&
           !(elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE);
}

void go_code_verify(struct go_code *go, const struct module *module, const struct code_image *image,
                    bool is_program)
{
    struct error err;
    int result = go_runtime_verify(&go->runtime, &go->table, module, image, &err);
    if (!is_program || is_shared_library(&module->file))
        error_set(&go->refusal, -ENOTSUP,
                  "it is Go code in a plugin or a shared library, and hwprof measures Go functions "
                  "only in the program itself" SAMPLING_WORKS);
    else if (result < 0)
        error_set(&go->refusal, result, "%s" SAMPLING_WORKS, err.text);
}

static bool is_linker_mark(const char *name)
{
    return syntax_starts_with(name, "go:") || syntax_starts_with(name, "go.") ||
           syntax_starts_with(name, "runtime.");
}

bool go_code_owns_symbol(const struct go_code *go, const struct symbol *symbol)
{
    struct go_function function;
    return go->table.function_count &&
           (is_linker_mark(symbol->name) ||
            (go_function_at(&go->table, symbol->file_vaddr, &function) &&
             !(function.flags & GO_FUNCTION_NOT_GO)));
}

bool go_code_next_c_symbol(const struct go_code *go, size_t *position, struct symbol *symbol)
{
    while (*position < go->table.function_count) {
        struct go_function function;
        /* The linker names each section of a C file too, as "main(.text)". */
        if (!go_function_by_index(&go->table, (*position)++, &function) ||
            !(function.flags & GO_FUNCTION_NOT_GO) || !*function.name ||
            is_linker_mark(function.name) || strchr(function.name, '('))
            continue;
        *symbol =
            (struct symbol){function.name, function.file_vaddr, 0, SYMBOL_FUNCTION, SYMBOL_GLOBAL};
        return true;
    }
    return false;
}

int go_code_add_bounds(const struct go_code *go, struct code_image *image, bool is_stripped)
{
    if (!is_stripped || !go->table.function_count)
        return 0;
    struct code_span *spans = calloc(go->table.function_count, sizeof *spans);
    size_t count = 0;
    for (size_t i = 0; spans && i < go->table.function_count; i++) {
        struct go_function function;
        if (go_function_by_index(&go->table, i, &function))
            spans[count++] =
                (struct code_span){function.file_vaddr, go_code_size(&go->table, &function)};
    }
    int result = spans ? layout_add_functions(image, spans, count) : -ENOMEM;
    free(spans);
    return result;
}

enum go_standing go_code_standing(const struct go_code *go, const struct go_function *function)
{
    if (go_runtime_owns(&go->runtime, &go->table, function))
        return GO_BY_NAME_AS_RUNTIME;
    return function->flags & GO_FUNCTION_ASSEMBLY ? GO_BY_NAME_AS_ASSEMBLY : GO_BY_ANY_SELECTOR;
}

struct planning {
    struct go_code *go;
    struct plan *plan;
    uint32_t wanted_hooks, placed_hooks;
    struct go_body *body;
    struct code_span *taken; /* by the other patches; sorted */
    size_t taken_count;
};

static struct go_hooks wanted_hooks_of(const struct planning *planning,
                                       const struct go_function *function)
{
    struct go_hooks hooks = go_runtime_hooks_of(&planning->go->runtime, function);
    return (struct go_hooks){hooks.at_entry & planning->wanted_hooks,
                             hooks.at_exit & planning->wanted_hooks};
}

static int add_hooked_functions(struct planning *planning)
{
    struct plan *plan = planning->plan;
    const struct go_table *table = &planning->go->table;
    struct plan selected = *plan;
    for (size_t i = 0; i < table->function_count; i++) {
        struct go_function function;
        if (!go_function_by_index(table, i, &function))
            continue;
        struct go_hooks hooks = wanted_hooks_of(planning, &function);
        selected.functions = plan->functions;
        if (!(hooks.at_entry | hooks.at_exit) || plan_function_at(&selected, function.file_vaddr))
            continue;
        struct plan_function added = {.name = function.name,
                                      .symbol = function.name,
                                      .hook = -1,
                                      .is_go = true,
                                      .patch.function = {function.file_vaddr, function.size}};
        if (TRY_PUSH(plan->functions, plan->function_count, added) < 0)
            return -ENOMEM;
    }
    plan_sort(plan);
    return 0;
}

static int by_start(const void *left, const void *right)
{
    const struct code_span *a = left, *b = right;
    return (a->file_vaddr > b->file_vaddr) - (a->file_vaddr < b->file_vaddr);
}

/* A system call's patch may have put an island in a Go function, or in its padding. */
static int find_taken(struct planning *planning)
{
    for (size_t i = 0; i < planning->plan->function_count; i++) {
        const struct patch *patch = &planning->plan->functions[i].patch;
        const struct patch_route *route = &patch->near;
        uint64_t start = patch->function.file_vaddr - route->lead_in;
        if (!route->length)
            continue;
        struct code_span spans[2 + PATCH_DETOUR_MAX] = {{start, route->length}};
        if (route->island)
            spans[1] = (struct code_span){start + (uint64_t)route->island -
                                              (route->evicted ? CPU_JUMP_SIZE : 0),
                                          MAX(route->evicted, CPU_JUMP_SIZE)};
        for (size_t d = 0; d < route->detour_count; d++)
            if (route->detours[d].island)
                spans[2 + d] =
                    (struct code_span){start + (uint64_t)route->detours[d].island, CPU_JUMP_SIZE};
        for (size_t s = 0; s < COUNT_OF(spans); s++)
            if (spans[s].size && TRY_PUSH(planning->taken, planning->taken_count, spans[s]) < 0)
                return -ENOMEM;
    }
    if (planning->taken_count)
        qsort(planning->taken, planning->taken_count, sizeof *planning->taken, by_start);
    return 0;
}

/* The function and its padding, up to the first byte that another patch has taken. */
static struct code_span free_part(const struct planning *planning,
                                  const struct go_function *function)
{
    uint64_t start = function->file_vaddr, end = start + function->size;
    if (!planning->taken)
        return (struct code_span){start, function->size};
    size_t next =
        sorted_below(planning->taken, planning->taken_count, sizeof *planning->taken, start);
    if (next && span_holds(planning->taken[next - 1], start))
        end = start;
    else if (next < planning->taken_count)
        end = MIN(end, planning->taken[next].file_vaddr);
    return (struct code_span){start, end - start};
}

static void refuse(struct plan_function *function, const char *reason)
{
    function->patch.verdict = PATCH_REFUSED;
    function->patch.reason = reason;
}

static int plan_function(struct planning *planning, struct plan_function *planned)
{
    const struct go_code *go = planning->go;
    struct go_function function;
    if (!go_function_at(&go->table, planned->patch.function.file_vaddr, &function)) {
        refuse(planned, "Go's table of functions is damaged");
        return 0;
    }
    struct go_hooks hooks = wanted_hooks_of(planning, &function);
    struct go_patch_request request = {.function = free_part(planning, &function),
                                       .frame_sizes = go_frame_sizes(&go->table, &function),
                                       .deferreturn = function.deferreturn,
                                       .is_assembly = function.flags & GO_FUNCTION_ASSEMBLY};
    const char *reason = planned->selected ? go_runtime_why_refused(&go->runtime, &function)
                                           : "only a hook needs it";
    if (!reason && request.function.size < planned->patch.function.size)
        reason = "the patch of a system call nearby has taken some of its bytes";
    if (!reason) {
        request.entry_points = hooks.at_entry | 1 << GO_POINT_ENTRY;
        request.exit_points = hooks.at_exit | 1 << GO_POINT_EXIT;
        request.needs_stack_check = go_runtime_owns(&go->runtime, &go->table, &function);
        if (go_patch_plan(planning->body, &planning->plan->image, &request, &planned->go) < 0)
            return -ENOMEM;
        reason = planned->go.reason;
    }
    planned->patch.reason = reason;
    planned->patch.verdict = !reason             ? PATCH_MEASURE
                             : planned->go.moves ? PATCH_ENTRY_ONLY
                                                 : PATCH_REFUSED;
    if (!(hooks.at_entry | hooks.at_exit))
        return 0;
    if (!planned->go.moves) {
        request.entry_points = hooks.at_entry;
        request.exit_points = hooks.at_exit;
        request.needs_stack_check = false;
        if (go_patch_plan(planning->body, &planning->plan->image, &request, &planned->go) < 0)
            return -ENOMEM;
    }
    uint32_t placed = planned->go.entry_points | planned->go.exit_points;
    planning->placed_hooks |= placed;
    planning->plan->go_layout.missing_hooks |= (hooks.at_entry | hooks.at_exit) & ~placed;
    return 0;
}

static void refuse_all(struct plan *plan, const char *reason)
{
    plan->go_layout = (struct go_layout){0};
    for (struct plan_function *function = plan->functions;
         function < END_OF(plan->functions, plan->function_count); function++) {
        if (!function->is_go)
            continue;
        free(function->go.moves);
        function->go = (struct go_patch){0};
        refuse(function, reason);
    }
}

/* The hooks are patched only for the sake of a measured function. */
static void conclude(struct planning *planning, size_t measured)
{
    struct plan *plan = planning->plan;
    uint32_t missing = plan->go_layout.missing_hooks | ~planning->placed_hooks;
    if (missing & GO_HOOKS_REQUIRED) {
        error_set(&planning->go->refusal, -ENOTSUP,
                  "hwprof cannot patch the scheduler of this program's runtime (%s), as it must to "
                  "follow goroutines" SAMPLING_WORKS,
                  planning->go->table.version);
        refuse_all(plan, planning->go->refusal.text);
    } else if (!measured) {
        plan->go_layout = (struct go_layout){0};
    }
    size_t kept = 0;
    for (size_t i = 0; i < plan->function_count; i++) {
        struct plan_function function = plan->functions[i];
        if (function.is_go && !plan->go_layout.minor_version) {
            free(function.go.moves);
            function.go = (struct go_patch){0};
        }
        if (!function.is_go || function.selected || function.go.moves)
            plan->functions[kept++] = function;
    }
    plan->function_count = kept;
}

int go_code_plan(struct go_code *go, struct plan *plan, const struct plan_request *request)
{
    bool has_any = false, has_hashed = false;
    for (size_t i = 0; i < plan->function_count; i++) {
        has_any |= plan->functions[i].is_go;
        has_hashed |= span_holds(go->runtime.hashed, plan->functions[i].patch.function.file_vaddr);
    }
    if (has_hashed && !(request->proc_pid && go_fips_is_asked_for(request->proc_pid)) &&
        !go_fips_is_default(&go->table.file))
        go->runtime.hashed.size = 0;
    if (go->refusal.code)
        refuse_all(plan, go->refusal.text);
    if (go->refusal.code || !has_any)
        return 0;
    plan->go_layout = go->runtime.layout;
    struct planning planning = {go, plan, request->go_hooks | GO_HOOKS_REQUIRED,
                                .body = go_body_new()};
    planning.wanted_hooks &= ~(1U << GO_POINT_ENTRY | 1U << GO_POINT_EXIT);
    int result = planning.body ? find_taken(&planning) : -ENOMEM;
    result = result ?: add_hooked_functions(&planning);
    size_t measured = 0;
    for (size_t i = 0; !result && i < plan->function_count; i++) {
        struct plan_function *function = &plan->functions[i];
        result = function->is_go ? plan_function(&planning, function) : 0;
        measured += function->is_go && function->patch.verdict != PATCH_REFUSED;
    }
    if (!result)
        conclude(&planning, measured);
    go_body_free(planning.body);
    free(planning.taken);
    return result;
}
