#include "common/plan/planner.h"

#include "common/select/match.h"
#include "common/util/push.h"
#include "common/util/util.h"

static bool index_selectors(struct planner *planner)
{
    size_t count = planner->selectors.count;
    planner->prefilter = prefilter_new(&planner->selectors);
    planner->adding = calloc(count + 1, sizeof *planner->adding);
    planner->state_of = calloc(count + 1, sizeof *planner->state_of);
    if (!planner->prefilter || !planner->adding || !planner->state_of)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (planner->selectors.items[i].excludes)
            continue;
        planner->state_of[i] = planner->adding_count;
        planner->adding[planner->adding_count++].selector = i;
    }
    return true;
}

struct planner *planner_open(const char *selectors, void (*warn)(void *context, const char *text),
                             void *context)
{
    AUTO_FREE char *debug_folders = debug_file_folders();
    struct selectors_source source = {selectors, .warn = warn, .context = context};
    return debug_folders ? planner_open_from(&source, debug_folders) : NULL;
}

struct planner *planner_open_from(const struct selectors_source *source, const char *debug_folders)
{
    struct planner *planner = calloc(1, sizeof *planner);
    if (!planner)
        return NULL;
    planner->debug_folders = strdup(debug_folders);
    if (selectors_parse_from(&planner->selectors, source) < 0 || !planner->debug_folders ||
        !index_selectors(planner)) {
        planner_close(planner);
        return NULL;
    }
    if (planner->selectors.count && !planner->adding_count)
        source->warn(source->context,
                     "a selector with ! only takes matches away; put * before it to start "
                     "from every function");
    return planner;
}

static void forget_module(struct planned_module *module)
{
    free(module->path);
    free(module->open_path);
    free(module->alias);
}

void planner_forget(struct planner *planner)
{
    for (size_t i = 0; i < planner->module_count; i++)
        forget_module(&planner->modules[i]);
    free(planner->modules);
    planner->modules = NULL;
    planner->has_coroutines = false;
    planner->module_count = planner->searched_count = 0;
    for (size_t i = 0; i < planner->adding_count; i++)
        planner->adding[i] = (struct selector_state){.selector = planner->adding[i].selector};
}

void planner_close(struct planner *planner)
{
    if (!planner)
        return;
    planner_forget(planner);
    free(planner->debug_folders);
    free(planner->state_of);
    free(planner->adding);
    prefilter_free(planner->prefilter);
    selectors_free(&planner->selectors);
    free(planner);
}

bool planner_reaches(const struct selector *selector, const struct planned_module *module)
{
    if (selector->module)
        return match_either_module(selector->module, module->path, module->alias);
    return selector->kind == SELECTOR_EXACT || selector->excludes ||
           !match_is_runtime(module->path);
}

const struct planned_module *planner_note_module(struct planner *planner,
                                                 const struct plan_request *request)
{
    for (size_t i = 0; i < planner->module_count; i++)
        if (!strcmp(planner->modules[i].path, request->path))
            return &planner->modules[i];
    struct planned_module module = {
        .path = strdup(request->path),
        .open_path = strdup(request->open_path ?: request->path),
        .alias = request->alias ? strdup(request->alias) : realpath(request->path, NULL),
        .is_program = request->is_program,
    };
    if (module.path && module.open_path &&
        TRY_PUSH(planner->modules, planner->module_count, module) == 0)
        return &planner->modules[planner->module_count - 1];
    forget_module(&module);
    return NULL;
}

size_t planner_selector_count(const struct planner *planner)
{
    return planner->adding_count;
}

const struct selector *planner_selector(const struct planner *planner, size_t index)
{
    return &planner->selectors.items[planner->adding[index].selector];
}

const char *planner_selector_text(const struct planner *planner, size_t index)
{
    return planner_selector(planner, index)->text;
}

bool planner_selector_matched(const struct planner *planner, size_t index)
{
    return planner->adding[index].matched;
}

bool planner_selector_excluded(const struct planner *planner, size_t index)
{
    return planner->adding[index].excluded_by;
}
