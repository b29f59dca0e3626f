/* namer: gives a set's locations their names, in batches that another thread works on.
 *
 * That thread touches neither the set nor the unwinder. It has its batch, and the fields of a
 * code_file that are marked as its own. */
#pragma once
#include "analyzer/unwind/code_file.h"

struct namer;

__attribute__((returns_nonnull)) struct namer *namer_open(struct code_files *files);
void namer_close(struct namer *namer);

/* Notes where a live process would keep the names of its generated code. */
void namer_add_generated(struct namer *namer, uint32_t module, pid_t pid, uint32_t process);

/* As unwinder_name_locations. */
void namer_run(struct namer *namer, bool waits);

/* See unwinder_collect_names. */
void namer_collect(struct namer *namer);
