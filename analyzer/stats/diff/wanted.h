/* wanted: the selectors by which the user asked for a comparison's functions.
 *
 * They are those that either side was recorded with. --function adds its own, and takes away those
 * that it leaves out. */
#pragma once
#include "analyzer/stats/diff/comparison.h"
#include "common/select/selectors.h"

struct wanted {
    UT_hash_handle hh; /* hh.next is the next one */
    struct selector selector;
    bool in_request; /* --function has it, and not only a recording */
    /* The rest is for the gate to fill. */
    const char *miss[SIDES];     /* why it matched nothing there, or NULL */
    bool is_called, is_uncalled; /* one of its functions, on either side */
    bool is_settled;             /* one of its functions was checked, or has failed the gate */
};

struct wanted_list {
    struct wanted *items;
    struct selectors narrowing; /* --function's */
};

void wanted_collect(struct wanted_list *list, const struct comparison *comparison);
void wanted_free(struct wanted_list *list);

/* Whether it names functions, and is no glob or expression. */
static inline bool wanted_is_exact(const struct wanted *wanted)
{
    return wanted->selector.kind == SELECTOR_EXACT;
}

/* The selectors that mean a function, in an array that the caller frees; none if --function leaves
 * it out. `symbol` and `module` are NULL when they are not known; the module is then taken to
 * fit. */
size_t wanted_find(const struct wanted_list *list, const char *name, const char *symbol,
                   const struct profile_module *module, struct wanted ***found);
