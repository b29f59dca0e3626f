/* source_module: what is known of one build of one file. Each part is read when it is first needed.
 * Only this folder includes it. */
#pragma once
#include "analyzer/source/function_index.h"
#include "analyzer/source/source.h"
#include "analyzer/source/source_text.h"
#include "common/patch/patch.h"

#include <sys/stat.h>

struct source_module {
    char *path, *build_id;
    char *real_path;    /* without links, or NULL */
    struct stat status; /* of the file at `path` when it was first seen; zeroed if there was none */
    bool is_runtime;    /* as match_is_runtime says */
    bool opened, indexed;
    struct binary *binary; /* NULL when there is a `problem` */
    struct code_image image;
    const char *problem;
    struct function_index *index; /* NULL without DWARF */
    struct lines *lines;          /* opened only for functions that DWARF gives no place */
    struct source_files files;
    struct arena arena;
    struct source_module *next;

    struct answer *answers;         /* caveats.c's */
    struct search *searches;        /* inlined_everywhere.c's */
    bool *has_symbol;               /* the same file's */
    struct merge *merges;           /* sharing.c's */
    struct erased_function *erased; /* erased.c's */
    struct guest *guests;           /* recursion.c's */
    struct go_inlining *go;         /* go_inlining.c's */
    size_t merge_count, erased_count, guest_count;
    bool merges_known, erased_known, guests_known;
};

struct source_program {
    struct program_module {
        struct source_module *module;
        bool is_newer; /* than the run, with no build id to tell by */
    } * modules;
    size_t module_count;
    struct name name; /* scratch */
    struct arena arena;
};

/* These give NULL when the file cannot be read or is another build; the second also without DWARF.
 */
const struct binary *source_module_binary(struct source_module *module);
const struct function_index *source_module_index(struct source_module *module);

/* Frees `text`, which may be NULL, and returns a copy that lasts as long as the module. */
const char *source_module_keep(struct source_module *module, char *text);

/* Each releases the table that its file keeps in the module. */
void caveats_forget(struct source_module *module);
void inlined_everywhere_forget(struct source_module *module);
