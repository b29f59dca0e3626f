/* candidates: the symbols of a module that a selector or a hook matches. One function may have
 * several. */
#pragma once
#include "common/plan/planner.h"
#include "common/select/match.h"

struct go_code;
struct objalloc;

struct candidate {
    uint64_t file_vaddr; /* of the code: for an IFUNC, what its resolver picks */
    struct symbol symbol;
    struct name_extent extent;
    const char *name;
    enum match match; /* the closest among the selectors that add it */
    size_t selector;  /* the first of those */
    const size_t *selectors;
    size_t selector_count;
    const struct selector *excluded_by;
    unsigned change; /* the latest among the selectors that add it */
    int hook;
    bool by_owner;   /* a body, compared by the name of its owner; see bodies.h */
    bool unresolved; /* an IFUNC whose code was not found; `file_vaddr` is its resolver */
    bool is_go, is_go_wrapper;
};

struct candidates {
    struct candidate *items;
    size_t count;
};

/* Names go into `memory`; free() the items. Returns 0 or -ENOMEM. */
int candidates_find(struct candidates *candidates, struct planner *planner,
                    const struct plan_request *request, const struct module *module,
                    const struct go_code *go, struct objalloc *memory);

/* Notes that the selector at `index` matches a candidate. */
void candidate_weigh(struct candidate *candidate, const struct selector *selector, size_t index,
                     enum match match);
