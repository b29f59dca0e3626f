/* places: the frames that stacks are made of, each held once and looked up in the binaries once.
 * All that these functions return lasts until places_close, and its text is printable. */
#pragma once
#include "analyzer/output/export/scope.h"

/* A name in a flame graph. A measured function's label is never used for a frame that was not
 * measured, so that what a viewer adds up under it is that function's own figure. */
struct label {
    size_t index; /* a measured function's is its index in the profile */
    const char *name;
    const struct profile_function *function; /* NULL for a native frame */
    const struct sampled_function *sampled;  /* in a stack table; NULL there for a wait */
    bool is_wait;
};

/* A line of one function. */
struct place {
    size_t index;
    const struct label *label;
    const struct place *inlined_into; /* or NULL */
    const struct profile_module *module;
    uint64_t file_vaddr;
    const char *symbol, *file; /* "" when unknown */
    unsigned line, start_line; /* 0 when unknown */
};

struct places {
    const struct label **labels;
    const struct place **places;
    const struct profile_module **modules;
    size_t label_count, place_count, module_count;
    struct places_store *store; /* private */
};

/* Without `lines`, no binary is opened for a function's entry. */
void places_open(struct places *places, const struct scope *scope, bool lines);

/* Opens with a label for each of the table's functions and a place for each of its frames, under
 * the same indexes. */
void places_open_table(struct places *places, const struct stack_table *table);

/* The frame that stands for a wait, as in "[futex]". */
const struct place *places_wait(struct places *places, const char *wait);

/* Tells options.warn of each module that could not be read. */
void places_close(struct places *places);

const struct place *places_entry(struct places *places, const struct profile_function *function);

/* The innermost place at a return address. `measured` is the function whose measured call this
 * frame is, or NULL. */
const struct place *places_return(struct places *places, const struct profile_frame *frame,
                                  const struct profile_function *measured);

/* Whether a return address lies in `function` or in a piece that the compiler split from it. */
bool places_returns_into(struct places *places, const struct profile_frame *frame,
                         const struct profile_function *function);
