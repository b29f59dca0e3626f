/* callees: what a function calls or refers to, by name, also through the GOT and the PLT. */
#pragma once
#include "common/elf/module.h"
#include "common/patch/patch.h"

struct callees {
    const struct code_image *image;
    struct named_address *names; /* of functions, and of the slots that hold them; sorted */
    size_t name_count;
};

/* Returns 0 or -ENOMEM. Close it in either case. */
int callees_open(struct callees *callees, const struct module *module,
                 const struct code_image *image);
void callees_close(struct callees *callees);

struct callee {
    uint64_t file_vaddr; /* what the instruction names; 0 for a call through a pointer */
    const char *symbol;  /* "" when it has none */
    bool is_called;      /* or jumped to; otherwise only its address is taken */
};

/* Calls `visit` for each reference out of `function`, in order, until that returns true. Returns
 * whether it did. */
bool callees_any(const struct callees *callees, struct code_span function,
                 bool (*visit)(const struct callee *callee, void *context), void *context);
