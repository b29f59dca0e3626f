/* store: a key-value store for any number of threads: a table in memory, and a log on disk. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

#include "examples/storage/log.h"
#include "examples/storage/table.h"

struct store {
    pthread_mutex_t lock;
    struct table table;
    struct log *log;
};

/* Takes over `log_fd`. */
void store_open(struct store *store, int log_fd);
void store_put(struct store *store, const struct row *row);
bool store_get(struct store *store, uint64_t key, struct row *row);
void store_close(struct store *store);
