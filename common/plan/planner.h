/* planner: what the parts of common/plan share. */
#pragma once
#include "common/elf/module.h"
#include "common/plan/plan.h"
#include "common/select/prefilter.h"

struct selector_state {
    size_t selector; /* its index in the list */
    bool matched;
    bool searched;                      /* near misses have been searched for */
    const struct selector *excluded_by; /* one that took a match away, or NULL */
};

struct planned_module {
    char *path, *open_path, *alias;
    bool is_program;
};

struct planner {
    struct selectors selectors;
    struct prefilter *prefilter;
    struct selector_state *adding; /* one for each selector that is not an exclusion */
    size_t adding_count;
    size_t *state_of; /* by selector: its index in `adding` */
    char *debug_folders;
    struct planned_module *modules; /* none twice */
    size_t module_count;
    unsigned searched_count; /* of selectors */
    bool has_coroutines;     /* one is selected in a module that was planned */
    char explanation[1024];
};

/* Whether a selector applies to a module. */
bool planner_reaches(const struct selector *selector, const struct planned_module *module);

/* Remembers a module for planner_explain_miss. The result lasts until the next call, and is NULL
 * when out of memory. */
const struct planned_module *planner_note_module(struct planner *planner,
                                                 const struct plan_request *request);

const struct selector *planner_selector(const struct planner *planner, size_t index);
