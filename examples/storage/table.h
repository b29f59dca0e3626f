/* table: the rows in memory, by key. It doubles when half full. The caller does the locking. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct row {
    uint64_t key; /* never 0 */
    char value[120];
};

/* All zeros is an empty table. */
struct table {
    struct row *rows;
    size_t count, capacity;
};

void table_insert(struct table *table, const struct row *row);

/* Returns NULL for a key that is absent. The row moves at the next insert. */
const struct row *table_find(const struct table *table, uint64_t key);

void table_free(struct table *table);
