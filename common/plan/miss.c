/* Says why a selector matches nothing. */
#include "common/plan/planner.h"
#include "common/plan/suggest.h"
#include "common/select/match.h"
#include "common/select/near_miss.h"

#include <stdarg.h>
#include <stdio.h>

/* A search reads every module's symbols again, and the program waits for that. */
enum { SEARCHED_MAX = 10 };

__attribute__((format(printf, 2, 3))) static void say(struct planner *planner, const char *format,
                                                      ...)
{
    size_t used = strlen(planner->explanation);
    va_list args;
    va_start(args, format);
    vsnprintf(planner->explanation + used, sizeof planner->explanation - used, format, args);
    va_end(args);
}

static bool has_module(const struct planner *planner, const struct selector *selector)
{
    for (size_t i = 0; i < planner->module_count; i++)
        if (planner_reaches(selector, &planner->modules[i]))
            return true;
    return false;
}

static bool resembles_module(const char *pattern, const char *file)
{
    size_t length = strcspn(pattern, "."), stem = strcspn(file, ".");
    return near_miss_distance(pattern, length, file, stem) != NEAR_MISS_FAR ||
           (length > 2 && memmem(file, stem, pattern, length));
}

static void say_no_module(struct planner *planner, const char *pattern)
{
    say(planner, "no module named '%.200s' is loaded", pattern);
    if (*pattern == '@' || !strncmp(pattern, "GLIBC", strlen("GLIBC"))) {
        say(planner, "; what follows @ is a file name, and a name alone takes every version");
        return;
    }
    for (size_t i = 0; i < planner->module_count; i++) {
        const char *file = basename(planner->modules[i].path);
        if (resembles_module(basename(pattern), file)) {
            say(planner, "; did you mean '@%s'?", file);
            return;
        }
    }
}

struct stripped {
    char text[512];      /* about the program, or the module that the selector names */
    const char *library; /* the first other that is stripped, but for the runtimes */
};

static void note_stripped(struct stripped *stripped, const struct module *module, const char *path)
{
    if (*stripped->text || !module_is_stripped(module))
        return;
    if (*module->debug.path)
        snprintf(stripped->text, sizeof stripped->text,
                 "%.100s is stripped, and the debug file %.300s belongs to another build of it",
                 basename(path), module->debug.path);
    else
        snprintf(stripped->text, sizeof stripped->text,
                 "%.100s is stripped and has no debug file, so only the functions that it exports "
                 "have names: install its -dbgsym or -debuginfo package, or set %s",
                 basename(path), DEBUG_PATH_VARIABLE);
}

static void search_modules(struct planner *planner, const struct selector *selector,
                           struct suggestions *suggestions, struct stripped *stripped)
{
    for (size_t i = 0; i < planner->module_count; i++) {
        const struct planned_module *known = &planner->modules[i];
        struct module module;
        struct error ignored;
        if (module_open(&module, known->path, known->open_path, planner->debug_folders, &ignored))
            continue;
        suggest_from(suggestions, selector, &module, known->path, planner->selectors.scratch);
        if (selector->module ? planner_reaches(selector, known) : known->is_program)
            note_stripped(stripped, &module, known->path);
        else if (!selector->module && module_is_stripped(&module) && !match_is_runtime(known->path))
            stripped->library = stripped->library ?: basename(known->path);
        module_close(&module);
    }
}

static void say_names(struct planner *planner, const struct suggestions *suggestions)
{
    say(planner, "; did you mean ");
    for (size_t i = 0; i < suggestions->count; i++)
        say(planner, "%s'%s'",
            !i                           ? ""
            : i + 1 < suggestions->count ? ", "
                                         : " or ",
            suggestions->names[i]);
    say(planner, "?");
}

/* False when the clue is not the whole cause. */
static bool say_cause(struct planner *planner, const struct selector *selector,
                      const struct suggestions *found)
{
    const char *file = basename(found->module ?: "");
    bool exact = selector->kind == SELECTOR_EXACT;
    if (found->clue == CLUE_ELSEWHERE && selector->module)
        say(planner, "it matches in %s, and not in '%.200s'", file, selector->module);
    else if (found->clue == CLUE_ELSEWHERE && !exact && match_is_runtime(found->module))
        say(planner, "patterns leave out the C and C++ runtimes; write '%.200s@%s'", selector->text,
            file);
    else if (found->clue == CLUE_IMPORT)
        say(planner, "%s imports '%s', but no module that is loaded defines it", file,
            found->names[0]);
    else if (found->clue == CLUE_DATA && exact)
        say(planner, "'%s' in %s is data, not a function", found->names[0], file);
    else if (found->clue == CLUE_COLD)
        say(planner, "it matches only the cold part of '%s', which is never called",
            found->names[0]);
    else
        return false;
    return true;
}

static void search_and_say(struct planner *planner, const struct selector *selector,
                           struct selector_state *state)
{
    struct suggestions found = {0};
    struct stripped stripped = {0};
    if (!state->searched && planner->searched_count < SEARCHED_MAX) {
        state->searched = true;
        planner->searched_count++;
    }
    if (state->searched)
        search_modules(planner, selector, &found, &stripped);
    if (say_cause(planner, selector, &found))
        return;
    say(planner, found.clue == CLUE_OVERLOAD        ? "no overload or clone fits"
                 : selector->kind == SELECTOR_EXACT ? "no function has this name"
                                                    : "no function matches");
    bool has_names = found.count && found.clue <= CLUE_OVERLOAD;
    if (has_names)
        say_names(planner, &found);
    if (*stripped.text && found.clue < CLUE_SCOPE)
        say(planner, has_names ? " (%s)" : "; %s", stripped.text);
    else if (!has_names && stripped.library)
        say(planner,
            "; it may be inlined everywhere, in a library that was not loaded, or in one that is "
            "stripped and has no debug file, such as %s",
            stripped.library);
    else if (!has_names && selector->kind == SELECTOR_EXACT)
        say(planner, "; it may be inlined everywhere, or in a library that was not loaded");
}

const char *planner_explain_miss(struct planner *planner, size_t index)
{
    const struct selector *selector = planner_selector(planner, index);
    const struct selector *exclusion = planner->adding[index].excluded_by;
    planner->explanation[0] = '\0';
    if (exclusion)
        say(planner, "'%.200s' takes away all that it matches", exclusion->text);
    else if (selector->module && !has_module(planner, selector))
        say_no_module(planner, selector->module);
    else
        search_and_say(planner, selector, &planner->adding[index]);
    return planner->explanation;
}
