/* miss: explains why a selector matches nothing. */
#include "common/plan/advice.h"
#include "common/plan/planner.h"
#include "common/plan/runtime.h"
#include "common/plan/suggest.h"
#include "common/select/match.h"
#include "common/util/near_miss.h"

#include <stdarg.h>
#include <stdio.h>

/* A search reads every module's symbols again, and the program waits for that. */
enum { SEARCHED_MAX = 10 };

__attribute__((format(printf, 2, 3))) static void append(struct planner *planner,
                                                         const char *format, ...)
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

static void append_no_module(struct planner *planner, const char *pattern)
{
    append(planner, ADVICE_NO_MODULE " '%.200s' is loaded", pattern);
    if (*pattern == '@' || !strncmp(pattern, "GLIBC", strlen("GLIBC"))) {
        append(planner, "; what follows @ is a file name, and a name alone takes every version");
        return;
    }
    for (size_t i = 0; i < planner->module_count; i++) {
        const char *file = basename(planner->modules[i].path);
        if (resembles_module(basename(pattern), file)) {
            append(planner, ADVICE_NEAR_MISS "'@%s'?", file);
            return;
        }
    }
}

/* What is known of the program, or of the module that the selector names. */
struct target {
    const char *file;
    enum source_language language;
    char stripped[512];           /* a sentence, or empty */
    const char *stripped_library; /* the first other that is stripped, but for the runtimes */
};

static const char *remedy_for_stripping(enum source_language language, const char *path)
{
    if (advice_role(path) != PROGRAM_OWN && !strncmp(path, "/usr/", strlen("/usr/")))
        return "install its -dbgsym or -debuginfo package";
    if (language == SOURCE_RUST)
        return "build it with `strip = false` in its Cargo profile";
    return "build it without -s or strip, install its -dbgsym or -debuginfo package";
}

static void note_target(struct target *target, const struct module *module, const char *path)
{
    if (*target->stripped || (target->file && !module_is_stripped(module)))
        return;
    target->file = basename(path);
    target->language = runtime_language(module);
    /* Stripping leaves the names of Go functions. */
    if (!module_is_stripped(module) || target->language == SOURCE_GO)
        return;
    if (*module->debug.path)
        snprintf(target->stripped, sizeof target->stripped,
                 "%.100s is stripped, and the debug file %.300s belongs to another build of it",
                 target->file, module->debug.path);
    else
        snprintf(target->stripped, sizeof target->stripped,
                 "%.100s is stripped and has no debug file, so only the functions that it exports "
                 "have names: %s, or set %s",
                 target->file, remedy_for_stripping(target->language, path), DEBUG_PATH_VARIABLE);
}

static void search_modules(struct planner *planner, const struct selector *selector,
                           struct suggestions *suggestions, struct target *target)
{
    for (size_t i = 0; i < planner->module_count; i++) {
        const struct planned_module *known = &planner->modules[i];
        struct module module;
        struct error ignored;
        if (module_open(&module, known->path, known->open_path, planner->debug_folders, &ignored))
            continue;
        suggest_from(suggestions, selector, &module, known->path, planner->selectors.scratch);
        if (selector->module ? planner_reaches(selector, known) : known->is_program)
            note_target(target, &module, known->path);
        else if (!selector->module && module_is_stripped(&module) && !match_is_runtime(known->path))
            target->stripped_library = target->stripped_library ?: basename(known->path);
        module_close(&module);
    }
}

static void append_names(struct planner *planner, const struct suggestions *suggestions)
{
    append(planner, ADVICE_NEAR_MISS);
    for (size_t i = 0; i < suggestions->count; i++)
        append(planner, "%s'%s'",
               !i                           ? ""
               : i + 1 < suggestions->count ? ", "
                                            : " or ",
               suggestions->names[i]);
    append(planner, "?");
    if (match_is_runtime(suggestions->module))
        append(planner, " (from " ADVICE_IN_RUNTIME ")");
}

/* False when the clue is not the whole cause. */
static bool append_cause(struct planner *planner, const struct selector *selector,
                         const struct suggestions *found)
{
    const char *file = basename(found->module ?: "");
    bool exact = selector->kind == SELECTOR_EXACT;
    if (found->clue == CLUE_ELSEWHERE && selector->module)
        append(planner, "it matches in %s, and not in '%.200s'", file, selector->module);
    else if (found->clue == CLUE_ELSEWHERE && !exact && match_is_runtime(found->module))
        append(planner, "patterns leave out " ADVICE_IN_RUNTIME "; write '%.200s@%s'",
               selector->text, file);
    else if (found->clue == CLUE_GO_RUNTIME)
        append(planner,
               "patterns leave out Go's runtime; give the whole name of a function there, such as "
               "'%s'",
               found->names[0]);
    else if (found->clue == CLUE_GO_ASSEMBLY)
        append(planner,
               "it matches only Go functions that are written in assembly, such as '%s', which "
               "cannot be measured; select a function that calls them",
               found->names[0]);
    else if (found->clue == CLUE_IMPORT)
        append(planner, "%s imports '%s', but no module that is loaded defines it", file,
               found->names[0]);
    else if (found->clue == CLUE_DATA && exact)
        append(planner, "'%s' in %s is data, not a function", found->names[0], file);
    else if (found->clue == CLUE_COLD)
        append(planner, "it matches only the cold part of '%s', which is never called",
               found->names[0]);
    else
        return false;
    return true;
}

static void append_possible_causes(struct planner *planner, const struct selector *selector,
                                   const struct target *target)
{
    if (target->language == SOURCE_RUST)
        append(planner,
               "; rustc may have inlined it everywhere, which #[inline(never)] prevents, or "
               "left it out as unused");
    else if (target->language == SOURCE_GO)
        append(planner, "; Go leaves out what is never called or always inlined, and a Go name "
                        "starts with its package, as in 'main.run' or 'http.(*conn).serve'");
    else if (target->stripped_library)
        append(
            planner,
            "; it may be inlined everywhere, in a library that was not loaded, or in one that is "
            "stripped and has no debug file, such as %s",
            target->stripped_library);
    else if (selector->kind == SELECTOR_EXACT)
        append(planner, "; it may be inlined everywhere, or in a library that was not loaded");
}

static void search_and_explain(struct planner *planner, const struct selector *selector,
                               struct selector_state *state)
{
    struct suggestions found = {0};
    struct target target = {0};
    if (!state->searched && planner->searched_count < SEARCHED_MAX) {
        state->searched = true;
        planner->searched_count++;
    }
    if (state->searched)
        search_modules(planner, selector, &found, &target);
    if (append_cause(planner, selector, &found))
        return;
    if (found.clue == CLUE_OVERLOAD)
        append(planner, target.language == SOURCE_RUST
                            ? "the name of a Rust function has no parameters"
                            : "no overload or clone fits");
    else
        append(planner, selector->kind == SELECTOR_EXACT ? ADVICE_NO_NAME : ADVICE_NO_MATCH);
    /* A near miss in libc says little when the program itself offers a cause. */
    bool has_other_cause = *target.stripped || target.language != SOURCE_C_OR_CXX;
    bool has_names = found.count && found.clue <= CLUE_OVERLOAD;
    bool is_weak = has_names && found.clue < CLUE_SCOPE && match_is_runtime(found.module);
    if (has_names && !(is_weak && has_other_cause && found.clue == CLUE_CONTAINS))
        append_names(planner, &found);
    if (*target.stripped && found.clue < CLUE_SCOPE)
        append(planner, has_names && !is_weak ? " (%s)" : "; %s", target.stripped);
    else if (!has_names || (is_weak && has_other_cause))
        append_possible_causes(planner, selector, &target);
}

const char *planner_explain_miss(struct planner *planner, size_t index)
{
    const struct selector *selector = planner_selector(planner, index);
    const struct selector *exclusion = planner->adding[index].excluded_by;
    planner->explanation[0] = '\0';
    if (exclusion)
        append(planner, "'%.200s' takes away all that it matches", exclusion->text);
    else if (selector->module && !has_module(planner, selector))
        append_no_module(planner, selector->module);
    else
        search_and_explain(planner, selector, &planner->adding[index]);
    return planner->explanation;
}
