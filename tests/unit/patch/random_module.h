/* random_module: a few functions that always end, packed as badly as a linker might. They loop to
 * their first bytes, jump into each other's, and call the last one, which is a leaf. */
#pragma once
#include "common/patch/patch.h"

enum { MODULE_FUNCTIONS = 7, MODULE_LEAF = MODULE_FUNCTIONS - 1, MODULE_CODE_MAX = 8192 };

/* What the code reads and writes. It lies close to the code. */
struct module_data {
    uint64_t words[8];
    uint64_t leaf;
    uint64_t entries[MODULE_FUNCTIONS]; /* tail calls, and all calls of the leaf */
};

struct random_module {
    struct code_span functions[MODULE_FUNCTIONS]; /* from the start of the code */
    uint32_t size;
};

/* The same numbers from the same seed, on any machine. */
uint32_t random_next(uint64_t *seed);

struct random_module random_module(uint64_t *seed, uint8_t *code, const struct module_data *data);
