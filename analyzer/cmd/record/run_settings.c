#include "analyzer/cmd/record/run_settings.h"

#include "analyzer/util/text.h"
#include "common/config/events.h"
#include "common/config/settings.h"
#include "common/select/argument_spec.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

#include <string.h>

static const struct {
    const char *variable, *option;
} names[RUN_SETTING_COUNT] = {
    [RUN_EVENTS] = {"HWPROF_EVENTS", "-e"},
    [RUN_RING] = {"HWPROF_RING", "--ring"},
    [RUN_STACKS] = {"HWPROF_STACKS", "--stacks"},
    [RUN_BUDGET] = {"HWPROF_BUDGET", "--budget"},
    [RUN_READ] = {"HWPROF_READ", "--read"},
    [RUN_KEEP_ENDED] = {"HWPROF_KEEP_ENDED", "--keep-ended"},
    [RUN_HEAP] = {"HWPROF_HEAP", "--heap"},
    [RUN_PAUSED] = {"HWPROF_PAUSED", "--paused"},
    [RUN_QUIET] = {"HWPROF_QUIET", "--quiet"},
};

static const char *join(struct run_settings *run, struct cli_list *list)
{
    AUTO_FREE char *text = cli_join(list);
    return text ? arena_strdup(&run->arena, text) : NULL;
}

void run_settings_add_variable(struct run_settings *run, const char *setting)
{
    const char **end = run->environment;
    while (*end)
        end++;
    *end = setting;
}

static void refuse_argument(void *source, const char *text)
{
    exit(cli_error("%s: %s", (const char *)source, text));
}

static void add_arguments(struct run_settings *run)
{
    AUTO_FREE char *list = NULL;
    for (size_t i = 0; i < run->argument_list.count; i++) {
        const char *item = run->argument_list.items[i];
        if (!item[strspn(item, " \t;")])
            exit(cli_error("--arg takes a function and its argument, as in put:arg1"));
        memory_append(&list, ";", item);
    }
    free((void *)run->argument_list.items);
    const char *given = list ?: getenv(ARGUMENTS_VARIABLE);
    if (!given || !*given)
        return;
    AUTO_FREE char *selectors = argument_specs_join(run->selectors, given, refuse_argument,
                                                    list ? "--arg" : ARGUMENTS_VARIABLE);
    if (!selectors)
        memory_exhausted();
    run->selectors = arena_strdup(&run->arena, selectors);
    unsetenv(ARGUMENTS_VARIABLE);
}

void run_settings_gather(struct run_settings *run)
{
    run->selectors = join(run, &run->selector_list) ?: getenv("HWPROF_FUNCS");
    add_arguments(run);
    run->values[RUN_EVENTS] = join(run, &run->event_list);
    run->values[RUN_HEAP] = run->heap ? "1" : NULL;
    run->values[RUN_PAUSED] = run->paused ? "1" : NULL;
    run->values[RUN_QUIET] = run->quiet ? "1" : NULL;
    for (size_t i = 0; i < RUN_SETTING_COUNT; i++) {
        if (!run->values[i])
            continue;
        AUTO_FREE char *setting = memory_asprintf("%s=%s", names[i].variable, run->values[i]);
        run_settings_add_variable(run, arena_strdup(&run->arena, setting));
    }
}

static void complain(void *context, const char *text)
{
    cli_warn("%s: %s", (const char *)context, text);
}

bool run_settings_are_valid(const struct run_settings *run)
{
    struct selectors selectors;
    bool is_option = run->selectors && run->selectors != getenv("HWPROF_FUNCS");
    int complaints = selectors_parse(&selectors, is_option ? run->selectors : "", complain, "-f");
    selectors_free(&selectors);
    if (complaints < 0)
        memory_exhausted();
    struct event_list events;
    if (run->values[RUN_EVENTS])
        complaints += events_parse(&events, run->values[RUN_EVENTS], complain, "-e");
    for (size_t i = RUN_EVENTS + 1; i < RUN_SETTING_COUNT; i++) {
        struct settings unused = SETTINGS_DEFAULT;
        struct error err;
        if (run->values[i] && settings_set(&unused, names[i].variable, run->values[i], &err) < 0) {
            complain((void *)names[i].option, err.text);
            complaints++;
        }
    }
    return !complaints;
}

bool run_settings_wants_heap(const struct run_settings *run)
{
    struct settings settings = SETTINGS_DEFAULT;
    struct error ignored;
    const char *variable = names[RUN_HEAP].variable;
    settings_set(&settings, variable, run->values[RUN_HEAP] ?: getenv(variable), &ignored);
    return settings.heap;
}

bool run_settings_select_nothing(const struct run_settings *run)
{
    struct selectors selectors;
    bool is_empty =
        !selectors_parse(&selectors, run->selectors ?: "", text_ignore, NULL) && !selectors.count;
    selectors_free(&selectors);
    return is_empty;
}

const char *run_settings_for_calls(const struct run_settings *run)
{
    for (size_t i = RUN_EVENTS + 1; i < RUN_QUIET; i++)
        if (run->values[i])
            return names[i].option;
    return NULL;
}

void run_settings_warn_unused(const struct run_settings *run, bool with_output)
{
    char list[128] = "", *end = list;
    if (with_output && run->output)
        end = stpcpy(end, ", -o");
    for (size_t i = 0; i < RUN_QUIET; i++)
        if (run->values[i])
            end = stpcpy(stpcpy(end, ", "), names[i].option);
    if (*list)
        cli_warn("ignoring %s: a process that is measured already keeps its settings", list + 2);
}

void run_settings_free(struct run_settings *run)
{
    arena_free(&run->arena);
}
