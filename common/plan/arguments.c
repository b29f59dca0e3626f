#include "common/plan/arguments.h"

#include "common/arguments/resolve.h"
#include "common/go/pclntab.h"
#include "common/plan/planner.h"
#include "common/select/match.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <errno.h>

/* In one module. A function may take a search of all DWARF. */
enum { FUNCTIONS_MAX = 256, COMPLAINTS_MAX = 10 };

struct work {
    const struct planner *planner;
    const struct plan_request *request;
    struct module module;
    bool is_open;
    Dwarf *dwarf;
    struct go_table go; /* only beside DWARF */
    size_t function_count, complaint_count;
};

static Dwarf *open_dwarf(struct work *work)
{
    const struct plan_request *request = work->request;
    struct error ignored;
    if (work->is_open)
        return work->dwarf;
    work->is_open = true;
    if (module_open(&work->module, request->path, request->open_path ?: request->path,
                    work->planner->debug_folders, &ignored) < 0)
        return NULL;
    struct Elf *files[2] = {work->module.debug.file.elf, work->module.file.elf};
    for (size_t i = 0; i < 2 && !work->dwarf; i++)
        work->dwarf = files[i] ? dwarf_begin_elf(files[i], DWARF_C_READ, NULL) : NULL;
    if (work->dwarf && go_table_open(&work->go, &work->module, &ignored) < 0)
        work->go.function_count = 0;
    return work->dwarf;
}

static struct callable find_callable(struct work *work, const struct plan_function *function,
                                     const char *name)
{
    uint64_t file_vaddr = function->patch.function.file_vaddr;
    struct callable callable =
        callable_find(open_dwarf(work), function->symbol, name, file_vaddr, function->is_go);
    struct go_function found;
    if (function->is_go && go_function_at(&work->go, file_vaddr, &found))
        callable.go_parameter_count = go_parameter_count(&work->go, &found);
    callable.go_minor = work->go.minor;
    return callable;
}

static bool matches(const struct work *work, const struct selector *selector,
                    const struct plan_function *function)
{
    const struct selectors *all = &work->planner->selectors;
    struct selector plain = *selector;
    plain.excludes = false;
    plain.module = NULL;
    const struct selectors one = {&plain, 1, all->scratch};
    const struct plan_request *request = work->request;
    AUTO_FREE char *real_path = selector->module ? realpath(request->path, NULL) : NULL;
    const struct planned_module module = {(char *)request->path,
                                          .alias = (char *)request->alias ?: real_path};
    if (!planner_reaches(selector, &module))
        return false;
    return selectors_pick(&one, function->symbol, NULL) ||
           (function->async.kind && function->name && selectors_pick_text(&one, function->name));
}

/* A detach takes a function's arguments away for good, though it may be selected again. */
static bool applies(const struct work *work, const struct selector *selector,
                    const struct plan_function *function)
{
    const struct selectors *all = &work->planner->selectors;
    if (!selector->argument || selector->excludes || !matches(work, selector, function))
        return false;
    for (const struct selector *at = all->items; at < END_OF(all->items, all->count); at++)
        if (at->excludes && at->change > selector->change && matches(work, at, function))
            return false;
    return true;
}

/* It goes by its path, unless an earlier one has that too. */
static void name_argument(struct arguments *arguments, const struct argument_spec *spec)
{
    char *name = arguments->items[arguments->count].spec;
    memcpy(name, spec->text, strcspn(spec->text, "/"));
    for (uint32_t i = 0; i < arguments->count; i++)
        if (!strcmp(arguments->items[i].spec, name))
            memcpy(name, spec->text, sizeof spec->text);
}

static int add_argument(struct arguments *arguments, struct callable *callable,
                        const struct plan_function *function, const char *text, struct error *err)
{
    struct argument_spec spec;
    struct argument argument;
    if (function->async.kind)
        return error_set(err, -ENOTSUP,
                         "it is async, so its arguments are not passed to what is measured");
    if (argument_spec_parse(&spec, text, err) < 0 ||
        resolve_argument(callable, &spec, &argument, err) < 0)
        return err->code;
    size_t path_length = strcspn(spec.text, "/"), rest = sizeof argument - sizeof argument.spec;
    for (const struct argument *at = arguments->items;
         at < END_OF(arguments->items, arguments->count); at++)
        if (strcspn(at->spec, "/") == path_length && !strncmp(at->spec, spec.text, path_length) &&
            !memcmp(&at->form, &argument.form, rest))
            return 0;
    if (arguments->count == HWP_ARGUMENTS)
        return error_set(err, -E2BIG, "a function can keep at most %d values", HWP_ARGUMENTS);
    arguments->items[arguments->count] = argument;
    name_argument(arguments, &spec);
    arguments->count++;
    return 0;
}

static void complain(struct work *work, struct arguments *arguments, const char *name,
                     const char *spec, const char *reason)
{
    size_t length = strlen(arguments->complaint), room = sizeof arguments->complaint - length;
    work->complaint_count += !arguments->complains_when_called;
    if (arguments->complains_when_called || work->complaint_count <= COMPLAINTS_MAX)
        snprintf(arguments->complaint + length, room, "%s'%s' is not kept for %.200s: %.600s%s",
                 length ? ". " : "", spec, name, reason,
                 !arguments->complains_when_called && work->complaint_count == COMPLAINTS_MAX
                     ? " (later such messages are left out)"
                     : "");
}

/* "put:key" also selects a dozen functions of libstdc++, which the user has not meant. */
static bool may_be_namesake(const struct callable *callable, const struct selector *selector)
{
    return !callable->die.addr && callable->language == LANGUAGE_C && selector->path &&
           !strpbrk(selector->path, "*?") && !syntax_starts_with(callable->name, selector->path);
}

static struct arguments *plan_function(struct work *work, const struct plan_function *function)
{
    const struct selectors *all = &work->planner->selectors;
    const char *name = function->name ?: function->symbol;
    struct arguments *arguments = NULL;
    struct callable callable;
    for (const struct selector *at = all->items; at < END_OF(all->items, all->count); at++) {
        if (!applies(work, at, function))
            continue;
        if (!arguments) {
            if (work->function_count > FUNCTIONS_MAX || !(arguments = calloc(1, sizeof *arguments)))
                return NULL;
            if (++work->function_count > FUNCTIONS_MAX) {
                snprintf(arguments->complaint, sizeof arguments->complaint,
                         "arguments are kept for the first %d functions of %.500s, and not for the "
                         "rest; name fewer",
                         FUNCTIONS_MAX, work->request->path);
                return arguments;
            }
            callable = find_callable(work, function, name);
            arguments->complains_when_called = may_be_namesake(&callable, at);
        }
        struct error err;
        if (add_argument(arguments, &callable, function, at->argument, &err) < 0)
            complain(work, arguments, name, at->argument, err.text);
    }
    return arguments;
}

struct arguments **arguments_plan(const struct planner *planner, const struct plan_request *request,
                                  const struct plan *plan)
{
    bool is_asked = false;
    for (size_t i = 0; i < planner->selectors.count; i++)
        is_asked |= planner->selectors.items[i].argument != NULL;
    struct arguments **arguments =
        is_asked ? (struct arguments **)calloc(plan->function_count + 1, sizeof(void *)) : NULL;
    struct work work = {planner, .request = request};
    for (size_t i = 0; arguments && i < plan->function_count; i++) {
        const struct plan_function *function = &plan->functions[i];
        if (function->selected && !function->counted_as && function->patch.verdict == PATCH_MEASURE)
            arguments[i] = plan_function(&work, function);
    }
    go_table_close(&work.go);
    dwarf_end(work.dwarf);
    module_close(&work.module);
    return arguments;
}

void arguments_free(struct arguments **arguments, const struct plan *plan)
{
    for (size_t i = 0; arguments && i < plan->function_count; i++)
        free(arguments[i]);
    free((void *)arguments);
}
