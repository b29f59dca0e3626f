/* function_index: the source functions that a binary's DWARF describes, where their machine code
 * is, and where they were inlined.
 *
 * A source function has entries in every unit that uses it. They are joined by the function's name
 * and, for a function that is local to its file, by the place of its definition. The index is built
 * in one walk through all units, holds nothing of the binary, and does not change afterwards. */
#pragma once
#include "analyzer/source/binary.h"
#include "analyzer/util/memory.h"
#include "common/select/name.h"

enum { SOURCE_INLINE_CALLERS_MAX = 8 };

enum source_naming {
    SOURCE_SYMBOL, /* `name` is its symbol, less any suffix of a clone */
    SOURCE_RUST,   /* one of its symbols; it is sought demangled, as the hash differs by crate */
    SOURCE_PATH,   /* its qualified name: gcc gives no symbol for C++ that is local to a file */
    SOURCE_BARE,   /* its name with no scope, which is all that LLVM's line tables give */
};

/* Which Rust closures are the bodies of futures. */
enum source_body_kind { SOURCE_NOT_ASYNC, SOURCE_ASYNC_FN, SOURCE_ASYNC_BLOCK };

struct source_function {
    const char *name;
    const char *file; /* "" when unknown */
    uint32_t line;
    uint8_t naming; /* enum source_naming */
    uint8_t body;   /* enum source_body_kind */
    bool is_rust;
    bool is_external;  /* other units may call it by `name` */
    bool has_code;     /* an out-of-line copy or a clone is in the binary */
    bool said_inlined; /* by DW_AT_inline, which stays when no code is left of the copies */
    bool is_cloned;    /* or split: gcc then sets DW_AT_inline too */
    bool inline_callers_namesake; /* another function of its unqualified name is inlined into it */
    uint8_t inline_caller_count;  /* SOURCE_INLINE_CALLERS_MAX + 1 stands for any larger number */
    uint32_t inline_callers[SOURCE_INLINE_CALLERS_MAX]; /* the functions whose machine code has its
                                                           inlined copies */
    uint64_t unit;          /* the id of the first unit that describes it */
    uint32_t next_namesake; /* 1 more than its index, or 0 */
};

/* The start of a machine function, or of one of its parts. */
struct source_body {
    uint64_t file_vaddr;
    uint64_t function;
};

/* Code that a unit describes. */
struct source_span {
    uint64_t start, end;
    uint64_t unit;
    int language; /* DW_LANG_* */
};

struct function_index {
    struct source_function *functions;
    struct source_body *bodies; /* by address */
    struct source_span *spans;  /* by address */
    size_t function_count, body_count, span_count;
    const char *gap; /* what part of the DWARF could not be read, or NULL */
    struct index_name *names;
    struct arena arena;
};

/* Returns NULL when the binary has no DWARF. */
struct function_index *function_index_build(const struct binary *binary);
void function_index_free(struct function_index *index);

/* Each function of this name in turn, from a `previous` of NULL. Template arguments are no part
 * of a SOURCE_PATH's or a SOURCE_BARE's name here. */
const struct source_function *function_index_named(const struct function_index *index,
                                                   const char *name,
                                                   const struct source_function *previous);

/* Each function that a symbol may stand for by its name, into an array that the caller frees.
 * Functions that are local to different files are not told apart. */
size_t function_index_candidates(const struct function_index *index, const struct name *symbol,
                                 const struct source_function ***candidates);

/* The bodies that start at an address; there are several where the linker folded functions. */
size_t function_index_bodies(const struct function_index *index, uint64_t file_vaddr,
                             const struct source_body **first);

bool function_index_has_body(const struct function_index *index,
                             const struct source_function *function, uint64_t file_vaddr);

/* NULL for code that was built without debug information. */
const struct source_span *function_index_span(const struct function_index *index,
                                              uint64_t file_vaddr);

static inline bool source_function_is_inlined(const struct source_function *function)
{
    return function->inline_caller_count || (function->said_inlined && !function->is_cloned);
}

/* As name_parse on its `name`, except that the body of an async fn has the name of that function.
 */
void source_function_parse(const struct source_function *function, struct name *name);

/* For those that fill in an index: sorts it, and makes its table of names. */
void function_index_finish(struct function_index *index);
