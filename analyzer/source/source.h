/* source: where a program's machine functions are not the functions of its source.
 *
 * The probe counts entries into machine code. An optimiser makes that count lower than the calls in
 * the source when it inlines a function or turns its recursion into a loop, and higher when it
 * gives several functions one copy of their code. This folder finds both from symbols, machine code
 * and DWARF, in local files only. docs/languages.md has the rules.
 * - binary.c and debug_info.c open a module's file and its DWARF. No other folder of the analyzer
 *   calls libdw.
 * - function_walk.c indexes the source functions and their inlined copies in one pass, and
 *   index_cache.c keeps large indexes on disk.
 * - caveats.c describes one machine function from that index, from sharing.c (identical code) and
 *   from recursion.c.
 * - inlined_everywhere.c finds the functions whose calls may all have been inlined.
 * - go_inlining.c does for Go what the index does for DWARF.
 * - lines.c maps addresses to source lines, for analyzer/symbolize.
 *
 * What is learnt of a file is kept until the process ends, so asking again is cheap. Any thread may
 * open a program; others wait until it is closed. Texts last until then. They quote the binary's
 * names, so escape them on output. */
#pragma once
#include "common/select/selector.h"

#include <stdint.h>

struct source_program;

__attribute__((returns_nonnull)) struct source_program *source_program_open(void);
void source_program_close(struct source_program *program);

/* Modules are numbered from 0 in the order of these calls. A file that has no build id is taken
 * for the right one unless it was written after `ran_unix_ns`. */
void source_program_add(struct source_program *program, const char *path, const char *build_id,
                        uint64_t ran_unix_ns);

/* Each text is NULL when it does not apply. */
#define SOURCE_SPLIT_CAVEAT                                                                        \
    "the compiler split it and inlined the first part into its callers; calls that return "        \
    "from that part are not counted"

struct source_caveats {
    const char *inlined; /* why the count may be too low */
    const char *shared;  /* why it may be too high */
    /* Why it may have run though it was never entered, where that is too slight a doubt for a count
     * of entries. */
    const char *traceless;
    /* Why inlined copies cannot be ruled out, to follow the module's name: "has no debug ...". */
    const char *unknown;
    const char **aliases; /* the symbols of the other functions that start at this address */
    size_t alias_count;
    const char *file; /* where it is defined; NULL when unknown */
    uint32_t line;
    bool is_future_body; /* in Rust: each entry is a poll */
};

struct source_caveats source_caveats_of(struct source_program *program, size_t module,
                                        uint64_t file_vaddr, const char *symbol);

/* The one sentence about the modules whose inlined copies cannot be told. It starts as {0}. */
struct source_unknown {
    char *sentence; /* NULL while there is none; the caller frees it */
    size_t module_count;
};

/* `cause` is a source_caveats.unknown; NULL adds nothing. */
void source_unknown_add(struct source_unknown *unknown, const char *path, const char *cause);

/* A function with inlined copies and no code of its own. */
struct source_inlined {
    const char *name, *symbol, *module;
    const char *reason; /* "it is inlined everywhere, into ..." */
    const char *file;   /* where it is defined; "" when unknown */
    uint32_t line;
    /* The body of an async fn. The code that builds its future may still have a symbol. */
    bool is_async;
};

enum { SOURCE_INLINED_MAX = 1000 };

/* The first SOURCE_INLINED_MAX of those that a selector matches, into an array that the caller
 * frees. It passes over the system's headers, unless the selector names the scope `std`, `core` or
 * `alloc`. */
size_t source_find_inlined(struct source_program *program, const struct selector *selector,
                           struct source_inlined **found);

/* The async fns that a selector matches and whose bodies have code, into an array that the caller
 * frees. Each `reason` tells how to select the body. */
size_t source_find_async(struct source_program *program, const struct selector *selector,
                         struct source_inlined **found);

/* A function with both inlined copies and code of its own. */
struct source_partly_inlined {
    const char *name, *symbol;
    const char *callers; /* those that have the copies, quoted */
    size_t module;
    uint64_t file_vaddr;
};

/* Those that a selector matches, into an array that the caller frees. It passes over the system's
 * headers as source_find_inlined does. */
size_t source_find_partly_inlined(struct source_program *program, const struct selector *selector,
                                  struct source_partly_inlined **found);

/* For the text of a selector that matched no symbol: that it is inlined everywhere, and into which
 * functions. NULL when the debug information shows no such thing. The caller frees the text. */
char *source_explain_miss(struct source_program *program, const char *text);
