#include "analyzer/cmd/record/inlined_names.h"

#include "analyzer/source/source.h"
#include "analyzer/target/launch.h"
#include "analyzer/target/libraries.h"
#include "analyzer/util/memory.h"
#include "common/plan/plan.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

/* Past that, it is a generated list, whose planning would delay the start. */
enum { MOST_NAMES = 64 };

static void ignore(void *context, const char *text)
{
    (void)context, (void)text;
}

static void ignore_library(const char *format, ...)
{
    (void)format;
}

/* The selectors that are plain names, with commas between; or NULL. */
static char *list_names(const char *text)
{
    struct selectors selectors;
    char *names = NULL;
    selectors_parse(&selectors, text, ignore, NULL);
    for (size_t i = 0; selectors.count <= MOST_NAMES && i < selectors.count; i++) {
        const struct selector *selector = &selectors.items[i];
        if (selector->kind != SELECTOR_EXACT || selector->excludes)
            continue;
        AUTO_FREE char *before = names;
        names = memory_asprintf("%s%s%s", before ?: "", before ? "," : "", selector->text);
    }
    selectors_free(&selectors);
    return names;
}

static bool has_miss(struct planner *planner)
{
    for (size_t i = 0; i < planner_selector_count(planner); i++)
        if (!planner_selector_matched(planner, i))
            return true;
    return false;
}

static void plan_module(struct planner *planner, struct source_program *source, const char *path,
                        bool is_program)
{
    const struct plan_request request = {.path = path, .is_program = is_program};
    struct plan *plan;
    struct error ignored;
    if (planner_plan(planner, &request, &plan, &ignored) < 0)
        return;
    source_program_add(source, path, plan->build_id, UINT64_MAX);
    plan_free(plan);
}

static char *find_among_misses(struct planner *planner, struct source_program *source)
{
    for (size_t i = 0; i < planner_selector_count(planner); i++) {
        const char *name = planner_selector_text(planner, i);
        AUTO_FREE char *why =
            planner_selector_matched(planner, i) ? NULL : source_explain_miss(source, name);
        if (why)
            return memory_strdup(name);
    }
    return NULL;
}

static struct libraries libraries_of_file(const char *path)
{
    struct elf_file file;
    struct error ignored;
    struct libraries libraries = {0};
    if (elf_file_open(&file, path, &ignored) == 0 && elf_file_check_loadable(&file, &ignored) == 0)
        libraries = libraries_find(&file, path, ignore_library);
    elf_file_close(&file);
    return libraries;
}

char *inlined_names_find(const char *selectors, int pid, const char *program)
{
    AUTO_FREE char *names = list_names(selectors);
    AUTO_FREE char *path = names && !pid ? launch_find_program(program) : NULL;
    struct libraries libraries = {0};
    struct error ignored;
    if (names && pid)
        libraries_of_process(&libraries, &path, pid, ignore_library, &ignored);
    struct planner *planner = path ? planner_open(names, ignore, NULL) : NULL;
    char *found = NULL;
    if (planner) {
        struct source_program *source = source_program_open();
        plan_module(planner, source, path, true);
        if (!pid && has_miss(planner))
            libraries = libraries_of_file(path);
        for (size_t i = 0; i < libraries.count && has_miss(planner); i++)
            plan_module(planner, source, libraries.paths[i], false);
        found = find_among_misses(planner, source);
        source_program_close(source);
        planner_close(planner);
    }
    libraries_free(&libraries);
    return found;
}
