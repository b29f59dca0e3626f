/* libFuzzer target: plans every function of a damaged ELF file, and explains a miss in it.
 * Small programs and libraries make the best corpus. */
#include "common/go/pclntab.h"
#include "common/plan/plan.h"
#include "common/util/util.h"

#include <sys/mman.h>

static void refuse(void *context, const char *text)
{
    (void)context, (void)text;
    abort();
}

static void check_plan(const struct plan *plan)
{
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct plan_function *function = &plan->functions[i];
        const struct patch *patch = &function->patch;
        if (!function->name || !function->symbol ||
            !patch->reason != (patch->verdict == PATCH_MEASURE) ||
            (i && patch->function.file_vaddr < function[-1].patch.function.file_vaddr))
            abort();
    }
}

static void read_go_table(const char *path)
{
    struct module module;
    struct go_table table;
    struct error err;
    if (module_open(&module, path, path, "", &err) < 0)
        return;
    go_table_open(&table, &module, &err);
    for (size_t i = 0; i < table.function_count; i++) {
        struct go_function function;
        struct go_frame frames[4];
        if (!go_function_by_index(&table, i, &function))
            continue;
        uint64_t middle = function.file_vaddr + go_code_size(&table, &function) / 2;
        size_t count = go_frames_at(&table, &function, middle, frames, COUNT_OF(frames));
        if (!count || frames[count - 1].name != function.name ||
            !go_inlined_name(&table, &function, go_inlined_count(&table, &function) / 2))
            abort();
        go_frame_size(&table, &function, middle);
        go_function_at(&table, middle, &function);
    }
    go_table_close(&table);
    module_close(&module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("module", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    read_go_table(path);
    struct planner *planner = planner_open("Store::get_cahced,*,inner_label,!take", refuse, NULL);
    struct plan_hook hooks[] = {{.symbol = "split"}, {.symbol = PLAN_SYSTEM_CALL}};
    struct plan_request request = {
        .path = path, .is_program = true, .hooks = hooks, .hook_count = COUNT_OF(hooks)};
    struct plan *plan;
    struct error err;
    if (planner_plan(planner, &request, &plan, &err) == 0) {
        check_plan(plan);
        plan_free(plan);
        planner_explain_miss(planner, 0);
    }
    planner_close(planner);
    return 0;
}
