/* binary: a recorded module's file on this machine, with its debug file and symbols. */
#pragma once
#include "common/base/error.h"

#include <libelf.h>
#include <stdint.h>

struct binary;

/* Takes the file at `path`, or one of that name in a debug folder, whichever has this build id. */
int binary_open(struct binary **result, const char *path, const char *build_id, struct error *err);
void binary_close(struct binary *binary);

/* The file that has the DWARF, if any has. */
Elf *binary_debug_elf(const struct binary *binary);

/* NULL between functions. */
const char *binary_symbol_at(const struct binary *binary, uint64_t file_vaddr);
