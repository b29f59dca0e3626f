#include "examples/storage/table.h"

#include <err.h>
#include <stdlib.h>

/* The row that has `key`, or the empty one where it belongs. */
static struct row *slot_for(const struct table *table, uint64_t key)
{
    for (uint64_t at = key * 0x9e3779b97f4a7c15 >> 32;; at++) {
        struct row *row = &table->rows[at % table->capacity];
        if (row->key == key || !row->key)
            return row;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 1024;
    table->rows = calloc(table->capacity, sizeof *table->rows);
    if (!table->rows)
        err(1, "cannot grow the table");
    for (size_t i = 0; i < old.capacity; i++)
        if (old.rows[i].key)
            *slot_for(table, old.rows[i].key) = old.rows[i];
    table_free(&old);
}

void table_insert(struct table *table, const struct row *row)
{
    if (table->count >= table->capacity / 2)
        grow(table);
    struct row *slot = slot_for(table, row->key);
    table->count += !slot->key;
    *slot = *row;
}

const struct row *table_find(const struct table *table, uint64_t key)
{
    const struct row *row = table->count ? slot_for(table, key) : NULL;
    return row && row->key ? row : NULL;
}

void table_free(struct table *table)
{
    free(table->rows);
}
