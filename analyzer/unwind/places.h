/* places: what is known about a frame at an address of a file. It is worked out once, so that a
 * step up the stack costs a hash lookup. */
#pragma once
#include "analyzer/unwind/code_file.h"
#include "analyzer/unwind/cpu.h"

enum place_kind {
    PLACE_DESCRIBED,    /* a table gives its rule */
    PLACE_INFERRED,     /* its rule comes from its instructions */
    PLACE_UNDESCRIBED,  /* it has no rule */
    PLACE_THREAD_START, /* it has no caller */
    PLACE_STACK_SWITCH, /* Go's runtime has left its caller on another stack */
};

/* The instruction before a return address. */
enum place_call { CALL_NONE, CALL_DIRECT, CALL_BY_GOT, CALL_BY_POINTER };

struct place {
    UT_hash_handle hh;
    uint64_t key;
    enum place_kind kind;
    struct unwind_rule rule;
    struct code_span function; /* empty if unknown */
    bool is_go;
    enum place_call call;
    uint64_t call_target;  /* of a direct one */
    uint64_t known_callee; /* a function that this call is known to lead to */
    bool has_depth;
    struct frame_depth depth;
    uint32_t location; /* SAMPLE_NONE until a stack has it */
};

/* `file_vaddr` is a return address, or with `is_interrupted` the next instruction to run. The
 * result lasts until places_forget. */
__attribute__((returns_nonnull)) struct place *
places_find(struct code_file *file, uint64_t file_vaddr, bool is_interrupted);

struct frame_depth place_frame_depth(const struct code_file *file, struct place *place);

/* Whether the call before `caller` can have led to the function of `callee`, by tail calls too. */
bool place_may_call(const struct code_file *caller_file, struct place *caller,
                    const struct code_file *callee_file, const struct place *callee);

void places_forget(struct code_file *file);

/* Closes the file's tables too. */
void places_free(struct code_file *file);
