/* layout: builds the code_image that common/patch works on: a module's sections, the bounds of its
 * functions, and the other ways into its code. */
#pragma once
#include "common/elf/module.h"
#include "common/patch/patch.h"

/* References further than this from every function to be patched are irrelevant. */
enum { LAYOUT_NEAR = 4096 };

/* Fills in the segments and functions of a zeroed image, which then points into module->file.
 * Returns 0 or -ENOMEM. Free it in either case. */
int layout_read(struct code_image *image, const struct module *module);

/* The two halves of layout_read, in their order. The first costs little. */
int layout_read_segments(struct code_image *image, const struct elf_file *file);
int layout_read_functions(struct code_image *image, const struct module *module);

/* Adds functions that neither symbols nor unwind tables give. Returns 0 or -ENOMEM. */
int layout_add_functions(struct code_image *image, const struct code_span *spans, size_t count);

/* Adds the entries near `patches`, which are sorted. Returns 0 or -ENOMEM. */
int layout_add_entries(struct code_image *image, const struct module *module,
                       const struct patch *patches, size_t count);

/* Adds the slots through which the module reaches its own functions, and those that look at
 * their caller. Returns 0 or -ENOMEM. */
int layout_add_slots(struct code_image *image, const struct module *module,
                     bool (*looks_at_caller)(const char *symbol));

void layout_free(struct code_image *image);

/* The code that unwind tables describe, sorted. The caller frees it. Returns 0 or -ENOMEM. */
int layout_unwound_code(const struct elf_file *file, struct code_span **spans, size_t *count);
