#include "examples/storage/store.h"

void store_open(struct store *store, int log_fd)
{
    *store = (struct store){.lock = PTHREAD_MUTEX_INITIALIZER, .log = log_open(log_fd)};
}

void store_put(struct store *store, const struct row *row)
{
    /* One lock around both, so that the log has the table's order. */
    pthread_mutex_lock(&store->lock);
    log_append(store->log, row, sizeof *row);
    table_insert(&store->table, row);
    pthread_mutex_unlock(&store->lock);
}

bool store_get(struct store *store, uint64_t key, struct row *row)
{
    pthread_mutex_lock(&store->lock);
    const struct row *found = table_find(&store->table, key);
    if (found)
        *row = *found;
    pthread_mutex_unlock(&store->lock);
    return found;
}

void store_close(struct store *store)
{
    log_close(store->log);
    table_free(&store->table);
}
