#include "analyzer/unwind/measurable.h"

#include "analyzer/util/text.h"
#include "common/plan/plan.h"
#include "common/select/name.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

struct verdict {
    UT_hash_handle hh;
    uint64_t function_vaddr;
    const char *symbol; /* NULL once it is judged */
    bool is_measurable;
};

static struct verdict *verdict_of(const struct code_file *file, uint64_t function_vaddr)
{
    struct verdict *verdict;
    HASH_FIND(hh, file->verdicts, &function_vaddr, sizeof function_vaddr, verdict);
    return verdict;
}

void measurable_ask(struct code_file *file, uint64_t function_vaddr, const char *symbol)
{
    if (!file->open_path || verdict_of(file, function_vaddr))
        return;
    struct verdict *verdict = memory_calloc(1, sizeof *verdict);
    *verdict = (struct verdict){.function_vaddr = function_vaddr, .symbol = symbol};
    HASH_ADD(hh, file->verdicts, function_vaddr, sizeof function_vaddr, verdict);
}

/* NULL if the file is gone or has changed. */
static struct plan *plan_selectors(const struct code_file *file, char **selectors, size_t count)
{
    const struct selectors_source source = {
        .singles = (const char *const *)selectors, .single_count = count, .warn = text_ignore};
    AUTO_FREE char *folders = debug_file_folders();
    struct planner *planner = folders ? planner_open_from(&source, folders) : NULL;
    if (!planner)
        memory_exhausted();
    const struct plan_request request = {.path = file->path, .open_path = file->open_path};
    struct plan *plan = NULL;
    struct error ignored;
    if (planner_plan(planner, &request, &plan, &ignored) == 0 &&
        strcmp(plan->build_id, file->elf.build_id) != 0) {
        plan_free(plan);
        plan = NULL;
    }
    planner_close(planner);
    return plan;
}

void measurable_judge(struct code_file *file)
{
    char **selectors = NULL;
    size_t count = 0;
    for (struct verdict *verdict = file->verdicts; verdict; verdict = verdict->hh.next)
        if (verdict->symbol)
            ARRAY_PUSH(selectors, count,
                       memory_asprintf("\"%.*s\"", (int)name_measure(verdict->symbol).stem,
                                       verdict->symbol));
    struct plan *plan = count ? plan_selectors(file, selectors, count) : NULL;
    for (struct verdict *verdict = file->verdicts; verdict; verdict = verdict->hh.next) {
        const struct plan_function *function =
            plan && verdict->symbol ? plan_function_at(plan, verdict->function_vaddr) : NULL;
        verdict->is_measurable |= function && function->patch.verdict == PATCH_MEASURE;
        verdict->symbol = NULL;
    }
    plan_free(plan);
    for (size_t i = 0; i < count; i++)
        free(selectors[i]);
    free(selectors);
}

bool measurable_answer(const struct code_file *file, uint64_t function_vaddr)
{
    const struct verdict *verdict = verdict_of(file, function_vaddr);
    return verdict && verdict->is_measurable;
}

void measurable_free(struct code_file *file)
{
    struct verdict *verdict = file->verdicts;
    HASH_CLEAR(hh, file->verdicts);
    while (verdict) {
        struct verdict *next = verdict->hh.next;
        free(verdict);
        verdict = next;
    }
}
