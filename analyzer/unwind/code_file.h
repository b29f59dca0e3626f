/* code_file: the files that a process tree has code in. Each is opened once, and stays mapped. */
#pragma once
#include "analyzer/unwind/frame_table.h"
#include "analyzer/unwind/unwind.h"
#include "common/go/pclntab.h"

struct code_file {
    UT_hash_handle hh;
    char *key;
    char *path;          /* as the first process saw it */
    char *open_path;     /* where it was opened, or NULL if it was read from memory */
    uint32_t module;     /* in the set */
    bool is_hwprof;      /* the preloaded library, or the injected core */
    struct elf_file elf; /* closed if it cannot be read; addresses are then offsets in the file */

    /* For places.c, which opens them when a stack first passes through the file. */
    struct frame_table *frames;
    struct go_table go;
    struct place *places;

    /* For the namer's thread. libelf serves one thread, so that has a handle of its own. */
    struct elf_file elf_to_name;
    struct module_names *names;
    struct verdict *verdicts;
};

struct code_files {
    struct sample_set *set;
    struct code_file *by_key;
};

/* The file behind a mapping of the process, or NULL if the code is in none. */
struct code_file *code_files_find(struct code_files *files, pid_t pid,
                                  const struct code_mapping *mapping);

/* hwprof's injected core, if that starts at `address`; else NULL. */
struct code_file *code_files_find_injected(struct code_files *files, pid_t tid, uint64_t address);

/* What is added to the file's own addresses in that mapping. */
uint64_t code_file_bias(const struct code_file *file, const struct code_mapping *mapping);

/* The other parts must have released their fields. */
void code_files_free(struct code_files *files);
