/* elf_file: one mapped 64-bit ELF file for this CPU. It holds no descriptor, and every pointer that
 * it returns lies within the file and is valid until the file is closed. */
#pragma once
#include "common/elf/bytes.h"
#include "common/util/error.h"

#include <elf.h>

enum { BUILD_ID_MAX = 64, ELF_SEGMENTS_MAX = 256 };

struct elf_file {
    struct Elf *elf; /* NULL when closed */
    void *memory;
    struct bytes whole;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    size_t segment_count, section_count;
    char build_id[2 * BUILD_ID_MAX + 1]; /* in hexadecimal; empty when there is none */
};

struct elf_section {
    const char *name;
    uint32_t type, link;
    uint64_t flags, file_vaddr;
    struct bytes bytes;
};

/* The error does not name the file. */
int elf_file_open(struct elf_file *file, const char *path, struct error *err);

/* Takes ownership of `memory`, even if it fails. */
int elf_file_open_memory(struct elf_file *file, void *memory, size_t size, struct error *err);

/* Harmless on a zeroed or closed one. */
void elf_file_close(struct elf_file *file);

/* Fails for what the loader could not run: an object file, a debug file, a truncated one. */
int elf_file_check_loadable(const struct elf_file *file, struct error *err);

/* A section that is missing or damaged has type SHT_NULL and no bytes. */
struct elf_section elf_file_section(const struct elf_file *file, size_t index);
struct elf_section elf_file_section_named(const struct elf_file *file, const char *name);
struct elf_section elf_file_section_of_type(const struct elf_file *file, uint32_t type);

/* The contents of a debug section, which may be compressed in the file. */
struct bytes elf_file_debug_section(const struct elf_file *file, const char *name);

/* The first of a type, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* What the loader puts at an address, up to the end of its segment. */
struct bytes elf_file_loaded(const struct elf_file *file, uint64_t file_vaddr);
bool elf_file_is_code(const struct elf_file *file, uint64_t file_vaddr);

/* The value of a DT_ tag, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);

/* The table that two DT_ tags describe. */
struct bytes elf_file_dynamic_table(const struct elf_file *file, int64_t address_tag,
                                    int64_t size_tag);
