/* go_heap_layout: where a Go program keeps its memory profile.
 *
 * Every Go runtime can sample its allocations, into a list of buckets, one for each stack and size.
 * The linker switches that off in a program that never reads the list. A stripped program has no
 * symbols for these variables, so they are found by the functions that use them: each is the only
 * address that two functions have in common. */
#pragma once
#include "common/go/pclntab.h"

enum { GO_HEAP_OLDEST_MINOR = 17, GO_HEAP_NEWEST_MINOR = 26 };

/* The addresses are the file's own. */
struct go_heap_layout {
    uint64_t buckets;     /* runtime.mbuckets */
    uint64_t rate;        /* runtime.MemProfileRate: bytes between samples, or 0 for none */
    uint64_t is_disabled; /* runtime.disableMemoryProfiling, which zeroes the rate at the start */
    bool linker_disabled; /* its value in the file */
};

/* Fails, naming the release, for a runtime whose layout is not known or cannot be confirmed. */
int go_heap_layout_find(struct go_heap_layout *layout, const struct module *module,
                        const struct go_table *table, struct error *err);
