/* table: one thread's map from a pair of words to a path. Safe in the probe. */
#pragma once
#include "hwp_format.h"

#include <stdbool.h>
#include <stddef.h>

struct code_range;

struct table_entry {
    const void *key;  /* NULL in a free entry */
    const void *key2; /* may be NULL */
    void *value;
    /* For paths: the node's cell, and the code that its last callers were in. */
    struct hwp_cell *cell;
    const struct code_range *callers[2];
    hwp_ref node_ref;
} __attribute__((aligned(64)));

struct table {
    struct table_entry *entries;
    uint64_t mask; /* for an entry's offset in bytes */
    uint32_t count;
};

enum { TABLE_FIRST_ENTRIES = 64, TABLE_HASH = 0x61c88647, TABLE_HASH_SHIFT = 20 };

/* The entry with these keys, or else the free one where they belong. */
static inline struct table_entry *table_find(const struct table *table, const void *key,
                                             const void *key2)
{
    uint64_t offset = ((uintptr_t)key + 2 * (uintptr_t)key2) * TABLE_HASH >> TABLE_HASH_SHIFT;
    for (;; offset += sizeof *table->entries) {
        struct table_entry *entry = (void *)((char *)table->entries + (offset & table->mask));
        if ((entry->key == key && entry->key2 == key2) || !entry->key)
            return entry;
    }
}

/* `first` is zeroed memory that the caller keeps. */
void table_open(struct table *table, struct table_entry first[TABLE_FIRST_ENTRIES]);

/* Returns the new entry, or NULL when out of memory. Other entries may move. */
struct table_entry *table_add(struct table *table, const struct table_entry *entry);

static inline size_t table_capacity(const struct table *table)
{
    return table->mask / sizeof *table->entries + 1;
}
