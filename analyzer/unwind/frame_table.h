/* frame_table: the unwind rule that a file's call frame information gives for an address.
 *
 * The FDEs come from .eh_frame, or else from .debug_frame in the file or in its debug file. They
 * are indexed here, since a static program has no .eh_frame_hdr, and libunwind is shown one at a
 * time. */
#pragma once
#include "common/control/unwind_rule.h"
#include "common/elf/elf_file.h"
#include "common/util/span.h"

struct frame_table;

/* `file` and `path` must outlive the table. */
__attribute__((returns_nonnull)) struct frame_table *
frame_table_open(const struct elf_file *file, const char *path, bool is_of_probe);
void frame_table_close(struct frame_table *table);

/* False if no FDE covers the address. Otherwise `function` is its range, and the rule is as
 * rule_at gives it. */
bool frame_table_find(struct frame_table *table, uint64_t file_vaddr, struct unwind_rule *rule,
                      struct code_span *function);
