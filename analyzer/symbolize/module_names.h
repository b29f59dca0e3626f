/* module_names: the source functions at an address of one binary.
 *
 * The machine function is named by the first of these that has it: Go's own table, a symbol that
 * covers the address, DWARF, the procedure linkage table, and a symbol with no size. Otherwise it
 * is stripped, and is named by the start of its unwind table entry, as "libc.so.6+0x27180". Pieces
 * and clones have the name of their function. It serves one thread at a time. */
#pragma once
#include "analyzer/source/binary.h"
#include "analyzer/source/lines.h"

struct module_names;

struct code_names {
    /* Innermost first, and at least one. The strings last as long as the module_names. */
    struct source_frame frames[LINES_MAX_FRAMES];
    size_t count;
    uint64_t function_vaddr; /* for a .cold or .part piece, that of the whole function */
    bool is_selectable;      /* a selector could name the last frame by its symbol */
};

/* Takes over `binary`. Stripped code is named after `path`. */
__attribute__((returns_nonnull)) struct module_names *module_names_open(struct binary *binary,
                                                                        const char *path);
void module_names_close(struct module_names *names);

void module_names_find(struct module_names *names, uint64_t file_vaddr, struct code_names *found);

/* The name of the variable that holds an address, and the offset in it; or NULL. It reads all of
 * the symbols each time. */
const char *module_names_find_variable(struct module_names *names, uint64_t file_vaddr,
                                       uint64_t *offset);
