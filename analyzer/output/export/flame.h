/* flame: the one tree of stacks behind pprof, folded stacks and both flame graphs.
 *
 * It is the profile's tree of measured paths, with native frames put in where stacks were taken.
 * Native stacks only divide a path's figures: over a measured function's branches, `self` always
 * adds up to that function's own.
 *
 * Or it is the tree of a stack table, by function, with each wait as a frame on top of its stack.
 */
#pragma once
#include "analyzer/output/export/places.h"
#include "analyzer/util/memory.h"

struct branch {
    size_t index;
    const struct branch *parent; /* NULL at the top */
    const struct place *place;
    uint32_t depth;
    uint32_t uncounted;     /* mask of the events that some of its calls have no figure for */
    uint64_t *self, *total; /* by metric */
    /* By metric, where a table's stack ends: the samples that `self` rests on, or its variance if
     * the table adds those. Otherwise NULL. */
    double *basis;
};

struct flame {
    struct branch **branches; /* a parent precedes its children */
    size_t count;
    uint64_t total[PROFILE_MAX_EVENTS + 1]; /* by metric */
    /* By metric, where only some calls had their native stack taken: the cost of the others. */
    uint64_t without_stack[PROFILE_MAX_EVENTS + 1];
    struct places places;

    /* private */
    bool lines;
    size_t metric_count;
    struct keyed_branch *table;
    struct arena arena;
};

/* With `lines`, calls from different lines of a function are different branches. */
void flame_build(struct flame *flame, const struct scope *scope, bool lines);
void flame_build_table(struct flame *flame, const struct stack_table *table);

/* The one of those two that the scope asks for, without lines. */
void flame_build_asked(struct flame *flame, const struct scope *scope);

void flame_free(struct flame *flame);

/* The child of `parent` at `place`, which is made if need be. For the builder. */
struct branch *flame_child(struct flame *flame, const struct branch *parent,
                           const struct place *place);
