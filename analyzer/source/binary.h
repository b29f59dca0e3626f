/* binary: a module's file on this machine, with its debug file and its function symbols. */
#pragma once
#include "common/elf/module.h"

struct binary {
    char *path; /* where it was found */
    struct module module;
    struct symbol *functions; /* by address, and the preferred name of one address last */
    size_t function_count;
    bool has_rust;
};

/* The symbols at one address. Most exported symbols appear twice. */
struct symbol_range {
    const struct symbol *first, *end;
};

/* Takes the file at `path`, or one of that name in a debug folder, whichever has this build id. */
int binary_open(struct binary **result, const char *path, const char *build_id, struct error *err);

/* The same for a file that is open, which the binary takes over. Debug files are sought by `path`.
 */
__attribute__((returns_nonnull)) struct binary *binary_adopt(const struct elf_file *file,
                                                             const char *path);

void binary_close(struct binary *binary);

/* The name of the function that contains an address; NULL between functions. */
const char *binary_symbol_at(const struct binary *binary, uint64_t file_vaddr);

/* The last function that starts at or before an address, or NULL. */
const struct symbol *binary_function_before(const struct binary *binary, uint64_t file_vaddr);

bool symbol_is_rust(const char *symbol);

/* The functions that start at an address. */
struct symbol_range binary_symbols_starting(const struct binary *binary, uint64_t file_vaddr);
