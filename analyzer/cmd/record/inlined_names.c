#include "analyzer/cmd/record/inlined_names.h"

#include "analyzer/source/binary.h"
#include "analyzer/source/source.h"
#include "analyzer/target/launch.h"
#include "analyzer/target/libraries.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/plan/planner.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Past that, it is a generated list, whose planning would delay the start. */
enum { MOST_NAMES = 64 };

static void ignore_library(const char *format, ...)
{
    (void)format;
}

/* The selectors that are plain names, with commas between; or NULL. */
static char *list_names(const char *text)
{
    struct selectors selectors;
    char *names = NULL;
    selectors_parse(&selectors, text, text_ignore, NULL);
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

/* Returns whether it selects an ordinary Rust function. */
static bool plan_module(struct planner *planner, struct source_program *source, const char *path,
                        bool is_program)
{
    const struct plan_request request = {.path = path, .is_program = is_program};
    struct plan *plan;
    struct error ignored;
    if (planner_plan(planner, &request, &plan, &ignored) < 0)
        return false;
    source_program_add(source, path, plan->build_id, UINT64_MAX);
    bool is_rust = false;
    for (size_t i = 0; i < plan->function_count; i++)
        is_rust |= !plan->functions[i].async.kind && symbol_is_rust(plan->functions[i].symbol);
    plan_free(plan);
    return is_rust;
}

/* The name of an async fn whose body is inlined may still match the code that builds its future. */
static bool has_inlined_body(struct source_program *source, const struct selector *selector)
{
    AUTO_FREE struct source_inlined *found = NULL;
    size_t count = source_find_inlined(source, selector, &found);
    while (count && !found[count - 1].is_async)
        count--;
    return count;
}

static char *find_among_misses(struct planner *planner, struct source_program *source, bool is_rust)
{
    char *names = NULL;
    for (size_t i = 0; i < planner_selector_count(planner); i++) {
        const char *name = planner_selector_text(planner, i);
        AUTO_FREE char *why =
            planner_selector_matched(planner, i) ? NULL : source_explain_miss(source, name);
        if (why || (is_rust && has_inlined_body(source, planner_selector(planner, i))))
            memory_append(&names, "\n", name);
    }
    return names;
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

char *inlined_names_find(const char *selectors, int pid, const char *program,
                         bool *may_be_elsewhere)
{
    AUTO_FREE char *names = list_names(selectors);
    AUTO_FREE char *path = names && !pid ? launch_find_program(program) : NULL;
    struct libraries libraries = {0};
    struct error ignored;
    if (names && pid)
        libraries_of_process(&libraries, &path, pid, ignore_library, &ignored);
    struct planner *planner = path ? planner_open(names, text_ignore, NULL) : NULL;
    char *found = NULL;
    *may_be_elsewhere = false;
    if (planner) {
        struct source_program *source = source_program_open();
        bool is_rust = plan_module(planner, source, path, true);
        if (!pid && has_miss(planner))
            libraries = libraries_of_file(path);
        for (size_t i = 0; i < libraries.count && has_miss(planner); i++)
            plan_module(planner, source, libraries.paths[i], false);
        found = find_among_misses(planner, source, is_rust);
        *may_be_elsewhere = !found && has_miss(planner);
        source_program_close(source);
        planner_close(planner);
    }
    libraries_free(&libraries);
    return found;
}

/* Whether the table has the last word of one of the names, less any parameters. */
static bool mentions(struct bytes table, const char *names)
{
    enum { SHORTEST_IN_TABLE = 4 }; /* gcc keeps shorter names in their entries */
    for (const char *name = names; table.size && *name; name += *name == ',') {
        const char *end = name + strcspn(name, ","), *word;
        if (end > name && end[-1] == ')')
            end = memrchr(name, '(', (size_t)(end - name)) ?: end;
        for (word = end; word > name && (isalnum((unsigned char)word[-1]) || word[-1] == '_');)
            word--;
        if (end - word < SHORTEST_IN_TABLE ||
            memmem(table.data, table.size, word, (size_t)(end - word)))
            return true;
        name += strcspn(name, ",");
    }
    return false;
}

bool inlined_names_are_in(const char *selectors, const char *program)
{
    AUTO_FREE char *names = list_names(selectors);
    AUTO_FREE char *folders = debug_file_folders();
    struct module module;
    struct error ignored;
    if (!names || !folders || module_open(&module, program, program, folders, &ignored) < 0)
        return false;
    const struct elf_file *dwarf = module.debug.file.elf ? &module.debug.file : &module.file;
    bool is_mentioned = mentions(elf_file_debug_section(dwarf, ".debug_str"), names) ||
                        mentions(elf_file_debug_section(&module.file, ".gopclntab"), names);
    module_close(&module);
    AUTO_FREE char *found =
        is_mentioned ? inlined_names_find(selectors, 0, program, &(bool){false}) : NULL;
    return found;
}

/* The length of the name among `names` that the line calls a miss, or 0. */
static int missed_length(const char *line, const char *names)
{
    static const char rest[] = "' matches nothing";
    for (const char *name = names; name && *name; name += *name == '\n') {
        size_t length = strcspn(name, "\n");
        if (!strncmp(line, name, length) && !strncmp(line + length, rest, strlen(rest)))
            return (int)length;
        name += length;
    }
    return 0;
}

void inlined_names_print_messages(const char *messages, const char *names)
{
    static const char start[] = "hwprof: '";
    for (const char *line = messages; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        const char *name = strncmp(line, start, strlen(start)) ? "" : line + strlen(start);
        int name_length = missed_length(name, names);
        if (name_length)
            fprintf(stderr, "%s%.*s' is inlined everywhere, so only samples can give its cost\n",
                    start, name_length, name);
        else
            fwrite(line, 1, length, stderr);
        line += length;
    }
}
