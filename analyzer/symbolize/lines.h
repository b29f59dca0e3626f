/* lines: what one file's DWARF says about an address. It is all that knows libdw. */
#pragma once
#include "analyzer/symbolize/symbolize.h"

#include <libelf.h>

enum { LINES_MAX_FRAMES = 64 };

struct lines;

/* Returns NULL when `elf` has no DWARF. `elf` must outlive the result. */
struct lines *lines_open(Elf *elf);
void lines_close(struct lines *lines);

/* Fills in `frames`, innermost first, and returns their number: 0 when no unit has the address.
 * `name` is left NULL, and `symbol` is too where DWARF names no function. The strings last as long
 * as `lines`. */
size_t lines_find(struct lines *lines, uint64_t file_vaddr,
                  struct source_frame frames[LINES_MAX_FRAMES]);
