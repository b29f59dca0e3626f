/* hwprof list: asks the library's own planner about a file and its libraries. */
#include "analyzer/cmd/list/print.h"
#include "analyzer/cmd/options.h"
#include "analyzer/recording/targets.h"
#include "analyzer/target/libraries.h"
#include "analyzer/util/memory.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

static const char about[] =
    "Shows the functions that SELECTORS match in BINARY and in the libraries that it loads at its\n"
    "start, and whether each can be patched. Nothing of BINARY is run. Without SELECTORS, it "
    "shows\n"
    "every function of BINARY alone. For a selector that matches nothing, it says why.\n"
    "A function is marked [inlined] when its count would be too low, and [shared] when too high.\n"
    "A PID stands for that process's program and the libraries that it has loaded, plugins too.\n"
    "Of the libraries of a musl program, only musl itself is found without a PID.\n"
    "\n"
    "    hwprof list ./app 'Store::*,!*_cached'\n"
    "    hwprof list ceph-osd _kv_sync_thread\n";

/* A name with no slash that is not a file in this folder is sought on PATH. */
static char *find_binary(const char *name)
{
    if (strchr(name, '/') || !access(name, F_OK))
        return memory_strdup(name);
    AUTO_FREE char *folders = memory_strdup(getenv("PATH") ?: "");
    for (char *rest = folders, *folder; *name && (folder = strsep(&rest, ":"));) {
        char *path = memory_asprintf("%s/%s", folder, name);
        if (!access(path, X_OK))
            return path;
        free(path);
    }
    return memory_strdup(name);
}

static void complain(void *complaints, const char *text)
{
    ++*(int *)complaints;
    cli_warn("%s", text);
}

/* A part whose calls count in its function's row is no function to the user. Nor is what
 * only a hook in Go's runtime needs. */
static void drop_parts(struct plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->function_count; i++)
        if (plan->functions[i].selected && !plan->functions[i].counted_as)
            plan->functions[count++] = plan->functions[i];
        else
            free(plan->functions[i].go.moves);
    plan->function_count = count;
}

static int add_module(struct listing *listing, struct planner *planner, const char *path,
                      const char *alias, struct error *err)
{
    struct plan_request request = {.path = path,
                                   .alias = alias,
                                   .is_program = !listing->module_count,
                                   .resolve_ifunc = libraries_resolve_ifunc,
                                   .context = (void *)path};
    struct plan *plan;
    if (planner_plan(planner, &request, &plan, err) < 0)
        return err->code;
    drop_parts(plan);
    ARRAY_PUSH(listing->modules, listing->module_count,
               (struct listed_module){.path = path, .plan = plan});
    return 0;
}

static void add_caveats(struct listing *listing, struct source_program *program)
{
    for (size_t m = 0; m < listing->module_count; m++)
        source_program_add(program, listing->modules[m].path, listing->modules[m].plan->build_id,
                           UINT64_MAX);
    for (size_t m = 0; m < listing->module_count; m++) {
        struct listed_module *module = &listing->modules[m];
        module->caveats = memory_calloc(module->plan->function_count, sizeof *module->caveats);
        for (size_t f = 0; f < module->plan->function_count; f++) {
            const struct plan_function *function = &module->plan->functions[f];
            module->caveats[f] = source_caveats_of(program, m, function->patch.function.file_vaddr,
                                                   function->symbol);
            if (function->split && !module->caveats[f].inlined)
                module->caveats[f].inlined = SOURCE_SPLIT_CAVEAT;
            module->inlining_unknown = module->caveats[f].unknown ?: module->inlining_unknown;
        }
    }
}

static void add_misses(struct listing *listing, struct planner *planner,
                       struct source_program *program)
{
    for (size_t i = 0; i < planner_selector_count(planner); i++) {
        if (planner_selector_matched(planner, i))
            continue;
        const char *selector = planner_selector_text(planner, i);
        char *inlined =
            planner_selector_excluded(planner, i) ? NULL : source_explain_miss(program, selector);
        char *reason = inlined ?: memory_strdup(planner_explain_miss(planner, i));
        ARRAY_PUSH(listing->misses, listing->miss_count, (struct listed_miss){selector, reason});
    }
}

static bool is_miss(const struct listing *listing, const struct selector *selector)
{
    for (size_t i = 0; i < listing->miss_count; i++)
        if (strcmp(listing->misses[i].selector, selector->text) == 0)
            return true;
    return false;
}

static bool is_listed(const struct listing *listing, const struct source_inlined *function)
{
    for (size_t i = 0; i < listing->inlined_count; i++)
        if (listing->inlined[i].symbol == function->symbol)
            return true;
    return false;
}

static void add_inlined(struct listing *listing, const char *text, struct source_program *program)
{
    struct selectors selectors;
    int complaints = 0;
    if (selectors_parse(&selectors, text, complain, &complaints) < 0)
        memory_exhausted();
    for (size_t s = 0; s < selectors.count; s++) {
        const struct selector *selector = &selectors.items[s];
        if (selector->excludes || is_miss(listing, selector))
            continue;
        AUTO_FREE struct source_inlined *found = NULL;
        size_t count = source_find_inlined(program, selector, &found);
        for (size_t i = 0; i < count; i++) {
            AUTO_FREE char *real_path = realpath(found[i].module, NULL);
            if (selectors_pick_aliased(&selectors, found[i].symbol, found[i].module, real_path) &&
                !is_listed(listing, &found[i]))
                ARRAY_PUSH(listing->inlined, listing->inlined_count, found[i]);
        }
        if (count == SOURCE_INLINED_MAX)
            cli_warn("'%s' matches more functions that are inlined everywhere than the %d shown",
                     selector->text, SOURCE_INLINED_MAX);
    }
    selectors_free(&selectors);
}

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->module_count; i++) {
        plan_free(listing->modules[i].plan);
        free(listing->modules[i].caveats);
    }
    for (size_t i = 0; i < listing->miss_count; i++)
        free(listing->misses[i].reason);
    free(listing->modules);
    free(listing->misses);
    free(listing->inlined);
}

/* `loaded` is NULL for a file, and else the libraries of the process that runs it. */
static int list(struct planner *planner, const char *binary, const struct libraries *loaded,
                const char *selectors, bool json)
{
    struct error err;
    struct elf_file file;
    if (elf_file_open(&file, binary, &err) < 0 || elf_file_check_loadable(&file, &err) < 0) {
        elf_file_close(&file);
        return cli_error("cannot read '%s': %s", binary, err.text);
    }
    struct libraries needed =
        selectors && !loaded ? libraries_find(&file, binary, cli_warn) : (struct libraries){0};
    const struct libraries libraries = selectors && loaded ? *loaded : needed;
    elf_file_close(&file);

    AUTO_FREE char *path = loaded ? NULL : realpath(binary, NULL); /* it would leave a container */
    char target[PATH_MAX] = ""; /* a deleted program is read through its link in /proc */
    const char *alias = loaded && readlink(binary, target, sizeof target - 1) > 0 ? target : binary;
    struct listing listing = {0};
    int status = add_module(&listing, planner, path ?: binary, alias, &err) ? cli_fail(&err) : 0;
    if (!status) {
        for (size_t i = 0; i < libraries.count; i++)
            if (add_module(&listing, planner, libraries.paths[i], NULL, &err) < 0)
                cli_warn("%s", err.text);
        struct source_program *program = source_program_open();
        add_caveats(&listing, program);
        add_misses(&listing, planner, program);
        if (selectors)
            add_inlined(&listing, selectors, program);
        (json ? listing_print_json : listing_print_table)(&listing, stdout);
        source_program_close(program);
    }
    listing_free(&listing);
    libraries_free(&needed);
    return status;
}

static int list_target(struct planner *planner, const char *target, const char *selectors,
                       bool json)
{
    struct error err;
    struct libraries loaded = {0};
    int pid, is_pid = targets_parse_pid(target, &pid, &err);
    AUTO_FREE char *binary = is_pid ? NULL : find_binary(target);
    int status = is_pid > 0 ? libraries_of_process(&loaded, &binary, pid, cli_warn, &err) : is_pid;
    status = status < 0 ? cli_fail(&err)
                        : list(planner, binary, is_pid ? &loaded : NULL, selectors, json);
    libraries_free(&loaded);
    return status;
}

int cmd_list(int argc, char **argv)
{
    const char *format = "table";
    struct cli_list given = {0};
    const struct cli_option options[] = {
        {"funcs", 'f', "SELECTORS", "as in `hwprof record`, in place of the operand",
         .list = &given},
        {"format", 0, "FORMAT", "table (the default) or json", .text = &format},
        {0},
    };
    const struct cli_command command = {"[OPTIONS] BINARY|PID [SELECTORS]", about, options, false};
    int first = cli_parse(&command, argc, argv);
    for (int i = first + 1; i < argc; i++)
        ARRAY_PUSH(given.items, given.count, argv[i]);
    AUTO_FREE char *selectors = cli_join(&given);
    bool json = cli_choice("--format", format, (const char *[]){"table", "json", NULL});
    if (first == argc)
        return cli_usage_error("name a program, a shared library or a pid");

    int complaints = 0;
    struct planner *planner = planner_open(selectors ?: "*@*", complain, &complaints);
    if (!planner)
        memory_exhausted();
    int status = complaints ? EXIT_BAD_INPUT
                 : planner_selector_count(planner)
                     ? list_target(planner, argv[first], selectors, json)
                     : cli_usage_error("the list of selectors is empty; leave it out to see all");
    planner_close(planner);
    return status;
}
