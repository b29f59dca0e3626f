/* words: a module's data as the loader leaves it. In a position-independent file, a pointer may be
 * only in a relocation, with zeros in its place. */
#pragma once
#include "common/elf/module.h"

/* Copies `size` bytes at an address, with each pointer as a file address. False unless the file has
 * them all. It reads every relocation, so ask for much at once. */
bool go_words_read(const struct module *module, uint64_t file_vaddr, void *copy, size_t size);

/* Calls `visit` for each aligned word of writable data that may be a pointer, until that returns
 * true. Returns whether it did. */
bool go_words_search(const struct module *module,
                     bool (*visit)(void *context, uint64_t place, uint64_t target), void *context);
