/* Plans every function of a Go program with all hooks, and follows each patch. Prints how many
 * there are of each kind, for tests/e2e/test_go_patching.py. */
#include "common/go/pclntab.h"
#include "common/plan/plan.h"
#include "common/util/util.h"
#include "tests/unit/go/x86_64/follow.h"

static void complain(void *context, const char *text)
{
    (void)context;
    fprintf(stderr, "%s\n", text);
}

static unsigned check_plan(const struct plan *plan, const struct go_table *table)
{
    unsigned verdicts[PATCH_REFUSED + 1] = {0}, faults = 0, kinds = 0, islands = 0;
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct plan_function *planned = &plan->functions[i];
        struct go_function function;
        kinds |= planned->go.entry_points | planned->go.exit_points;
        if (!planned->is_go || !planned->selected ||
            !go_function_at(table, planned->patch.function.file_vaddr, &function))
            continue;
        verdicts[planned->patch.verdict]++;
        if (planned->patch.verdict == PATCH_REFUSED)
            continue;
        for (uint32_t m = 0; m < planned->go.move_count; m++)
            islands += planned->go.moves[m].door_size == 2;
        struct code_span code = {function.file_vaddr, go_code_size(table, &function)};
        const char *fault = follow_patch(&plan->image, &planned->go, code, function.deferreturn);
        if (fault && faults++ < 10)
            fprintf(stderr, "%s: %s\n", planned->name, fault);
    }
    printf("{\"measured\": %u, \"entry_only\": %u, \"refused\": %u, \"islands\": %u, \"faults\": "
           "%u, \"kinds\": %u, \"missing_hooks\": %u, \"tls\": %d, \"goid\": %u}\n",
           verdicts[PATCH_MEASURE], verdicts[PATCH_ENTRY_ONLY], verdicts[PATCH_REFUSED], islands,
           faults, kinds, plan->go_layout.missing_hooks, plan->go_layout.g_tls_offset,
           plan->go_layout.goid_offset);
    return faults;
}

int main(int argc, char **argv)
{
    struct planner *planner = planner_open("*", complain, NULL);
    struct plan_request request = {.path = argv[1], .is_program = true, .go_hooks = UINT32_MAX};
    struct plan *plan;
    struct module module;
    struct go_table table;
    struct error err = {.text = "name one program"};
    if (argc != 2 || planner_plan(planner, &request, &plan, &err) < 0 ||
        module_open(&module, argv[1], argv[1], "", &err) < 0 ||
        go_table_open(&table, &module, &err) < 0) {
        complain(NULL, err.text);
        return 2;
    }
    unsigned faults = check_plan(plan, &table);
    go_table_close(&table);
    module_close(&module);
    plan_free(plan);
    planner_close(planner);
    return faults != 0;
}
