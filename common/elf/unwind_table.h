/* unwind_table: the code ranges of the FDEs in .eh_frame, which even a stripped file has, and their
 * exception landing pads. A damaged table ends early. */
#pragma once
#include "common/elf/elf_file.h"
#include "common/util/span.h"

/* Bytes that know their own address, since pointers in them are pc-relative. */
struct unwind_cursor {
    struct bytes rest;
    uint64_t end_file_vaddr;
};

struct unwind_table {
    struct unwind_cursor whole, next;
    struct unwind_cie { /* that of the last entry */
        size_t offset;
        uint64_t code_alignment;
        uint8_t code_encoding, lsda_encoding;
        bool usable, is_augmented, signs_with_key_b;
    } cie;
};

struct unwind_entry {
    struct code_span code;
    uint64_t lsda_file_vaddr; /* its LSDA, or 0 */
    size_t offset;            /* of the FDE in the table */
    struct bytes instructions;
};

struct unwind_table unwind_table_open(const struct elf_file *file);

/* A table in the format of .eh_frame that lies elsewhere. */
struct unwind_table unwind_table_of(struct bytes bytes, uint64_t file_vaddr);

bool unwind_table_next(struct unwind_table *table, struct unwind_entry *entry);

struct landing_pads {
    struct unwind_cursor call_sites;
    uint64_t base;
    uint8_t encoding;
};

struct landing_pads landing_pads_open(const struct elf_file *file,
                                      const struct unwind_entry *entry);
bool landing_pads_next(struct landing_pads *pads, uint64_t *file_vaddr);
