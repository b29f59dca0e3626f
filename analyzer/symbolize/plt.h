/* plt: which function an entry of a procedure linkage table leads to. */
#pragma once
#include "analyzer/source/binary.h"

struct plt_entry {
    uint64_t file_vaddr;
    const char *symbol; /* NULL for the part that calls the loader */
};

/* False if the address is in no such table. */
bool plt_find(const struct binary *binary, uint64_t file_vaddr, struct plt_entry *entry);
