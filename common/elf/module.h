/* module: a program or shared library with all of its symbols, wherever they are kept: .dynsym, and
 * .symtab in the file itself, in its debug file or in .gnu_debugdata.
 *
 * This folder reads ELF files for the planner and the analyzer. elf_file.h maps one file and hides
 * libelf, debug_file.h finds the separate debug file, and relocations.h and unwind_table.h iterate
 * over what even a stripped file must keep.
 *
 * Any file may be damaged or hostile. So every read goes through the bounds checks of bytes.h, and
 * a damaged table reads as empty or ends early. Addresses are the file's own (`file_vaddr`), before
 * any load bias. */
#pragma once
#include "common/elf/debug_file.h"

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_IFUNC, /* its address is that of a resolver */
    SYMBOL_LABEL, /* in code, with no type */
    SYMBOL_DATA,
    SYMBOL_IMPORT,
};

/* In the order in which names of one address are preferred. */
enum symbol_binding { SYMBOL_GLOBAL, SYMBOL_WEAK, SYMBOL_LOCAL };

struct symbol {
    const char *name; /* may end in @VERSION; lasts as long as the module's symbols */
    uint64_t file_vaddr, size;
    enum symbol_kind kind;
    enum symbol_binding binding;
};

struct symbol_table {
    struct bytes symbols, strings;
};

struct module {
    struct elf_file file, embedded;
    struct debug_file debug;
    struct symbol_table dynamic, full;
};

/* It is read at `open_path` and known as `path`. `folders` are from debug_file_folders. */
int module_open(struct module *module, const char *path, const char *open_path, const char *folders,
                struct error *err);

/* The same for a file that is open, which the module takes over. */
void module_adopt(struct module *module, const struct elf_file *file, const char *path,
                  const char *folders);

void module_close(struct module *module);

/* Closes everything but `file`. */
void module_close_symbols(struct module *module);

static inline bool module_is_stripped(const struct module *module)
{
    return !module->full.symbols.size;
}

/* Returns each named symbol in turn; start with `position` 0. Most exported ones come twice. */
bool module_next_symbol(const struct module *module, size_t *position, struct symbol *symbol);

/* How far module_source_file has read. It starts as zeros. */
struct source_cursor {
    size_t index, file;
};

/* A number that identifies the source file of the symbol that module_next_symbol last returned,
 * given the `position` that it left. It is 0 if unknown: for a symbol that is or was global, and
 * after link-time optimisation. With one cursor, positions must ascend. */
size_t module_source_file(const struct module *module, struct source_cursor *cursor,
                          size_t position);

/* By its index in a relocation. */
bool module_dynamic_symbol(const struct module *module, size_t index, struct symbol *symbol);
