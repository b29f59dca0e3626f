/* go_inlining: where the functions of a Go program were inlined. Go's own table says so, with or
 * without DWARF. */
#pragma once
#include "analyzer/source/name_list.h"
#include "analyzer/source/source_module.h"

/* A function that has inlined copies. */
struct go_inlined {
    const char *name;
    uint64_t file_vaddr;  /* of its own code, or 0 if it is inlined everywhere */
    uint8_t caller_count; /* SOURCE_INLINE_CALLERS_MAX + 1 stands for any larger number */
    const char *callers[SOURCE_INLINE_CALLERS_MAX];
    UT_hash_handle hh;
};

/* Whether the module has Go code at this address. */
bool go_inlining_covers(struct source_module *module, uint64_t file_vaddr);

/* NULL for a function without inlined copies. */
const struct go_inlined *go_inlining_of(struct source_module *module, const char *name);

/* An inlined call that is left with no instruction of its own is in no table. This says whether the
 * function at an address is small enough for that, and was not kept from being inlined. */
enum go_traceless {
    GO_TRACELESS_NEVER,
    GO_TRACELESS_SMALL,   /* only if the compiler could leave out most of its code */
    GO_TRACELESS_GETTER,  /* its few instructions readily merge with a caller's */
    GO_TRACELESS_UNKNOWN, /* like a getter, but its source is not here to show a //go:noinline */
};
enum go_traceless go_inlining_traceless(struct source_module *module, uint64_t file_vaddr);

/* Each that a selector matches in turn, from a `previous` of NULL. As in the planner, patterns pass
 * over Go's runtime. */
const struct go_inlined *go_inlining_next(struct source_module *module,
                                          const struct selector *selector,
                                          const struct go_inlined *previous);

/* By their last tails, which are selectors too. */
void go_inlining_add_callers(struct name_list *list, const struct go_inlined *function,
                             struct name *scratch);

void go_inlining_forget(struct source_module *module);
