/* parameters: finds the parameter or the result that a spec begins with, as a function is entered
 * or returns.
 *
 * Two sources say where a parameter is. The calling convention does, unless the compiler has
 * changed the function: gcc then renames it as a clone, and LLVM does not. A location list of DWARF
 * does, if it covers the first instruction, which in unoptimised code it does not. What neither can
 * tell is refused. */
#pragma once
#include "common/arguments/abi.h"
#include "common/select/argument_spec.h"

struct callable {
    const char *symbol;
    const char *name; /* demangled */
    uint64_t file_vaddr;
    enum language language;
    Dwarf_Die die; /* has no `addr` if DWARF does not list its parameters */
    bool is_of_llvm;
    bool may_lack_results; /* Go 1.17 lists only some */
    bool is_assembly;      /* as far as DWARF tells */
    /* The caller sets these two from the pclntab. */
    unsigned go_minor;
    int go_parameter_count; /* negative if it is not known */
};

/* A parameter or a result, or what a spec leads to from one. */
struct object {
    Dwarf_Die type; /* has no `addr` for a word whose type is not known */
    struct place place;
    uint64_t bit_offset; /* in the place */
    unsigned bits;       /* 0 unless it is a bit field */
    bool is_result;
    bool is_last_field; /* where a char[1] stands for an array of any length */
};

/* `dwarf` may be NULL. */
struct callable callable_find(Dwarf *dwarf, const char *symbol, const char *name,
                              uint64_t file_vaddr, bool is_go);

/* `format` matters only where types are not known. */
int parameters_find(struct callable *callable, const struct spec_path *path, char format,
                    struct object *object, struct error *err);
