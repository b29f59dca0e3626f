/* relocations: the places that the loader fills in, from DT_RELA, DT_JMPREL and DT_RELR. */
#pragma once
#include "common/elf/module.h"

struct relocation {
    uint64_t place_file_vaddr;
    uint64_t target_file_vaddr; /* 0 when its symbol is data or another module's */
    const char *symbol;         /* or NULL */
    uint64_t data_file_vaddr;   /* the target, when its symbol is this module's data; else 0 */
};

struct relocations {
    const struct module *module;
    struct bytes plain, plt, packed;
    uint64_t bitmap, bitmap_place, next_place; /* within `packed` */
};

struct relocations relocations_open(const struct module *module);
bool relocations_next(struct relocations *relocations, struct relocation *relocation);
