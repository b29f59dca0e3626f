/* symbolize: names, files, lines and inlined frames for an address in a recorded module.
 *
 * The module's file and its debug file are read on this machine, never fetched, and only when their
 * build id is the recorded one. Otherwise a frame is named by its address, as "libc.so.6+0x2724a".
 * module_names.h tells how the file's functions are named.
 * Answers are cached and last as long as the symbolizer, which serves one thread at a time. */
#pragma once
#include "analyzer/source/lines.h"

struct symbolizer;

/* Innermost first. `count` is at least 1, and only the last frame is not inlined. */
struct source_frames {
    const struct source_frame *frames;
    size_t count;
};

__attribute__((returns_nonnull)) struct symbolizer *symbolizer_open(void);
void symbolizer_close(struct symbolizer *symbolizer);

/* `build_id` is in hexadecimal. `path` is NULL for code in no module, and `file_vaddr` is then the
 * address. For a return address pass one less, which lies within the call. */
struct source_frames symbolize(struct symbolizer *symbolizer, const char *path,
                               const char *build_id, uint64_t file_vaddr);

/* The variable that holds an address, as "table" or "table+8"; or NULL. The caller frees it. */
char *symbolize_variable(struct symbolizer *symbolizer, const char *path, const char *build_id,
                         uint64_t file_vaddr);

/* Why a module's frames are addresses ("its build id is not the recorded one"), or NULL. */
const char *symbolizer_problem(struct symbolizer *symbolizer, const char *path,
                               const char *build_id);
