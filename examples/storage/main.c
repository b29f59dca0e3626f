/* kvstore: two clients write rows to a store and read them back. It knows nothing of hwprof. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "examples/storage/store.h"

enum { CLIENTS = 2, ROWS_EACH = 50000 };

struct client {
    pthread_t thread;
    struct store *store;
    uint64_t first_key;
};

static struct row row_for(uint64_t key)
{
    struct row row = {.key = key};
    snprintf(row.value, sizeof row.value, "object-%" PRIu64, key);
    return row;
}

static void *client_run(void *argument)
{
    const struct client *client = argument;
    pthread_setname_np(pthread_self(), "client");
    for (uint64_t i = 0; i < ROWS_EACH; i++) {
        struct row row = row_for(client->first_key + i);
        store_put(client->store, &row);

        struct row older = row_for(client->first_key + i / 2);
        if (!store_get(client->store, older.key, &row) || strcmp(row.value, older.value))
            errx(1, "row %" PRIu64 " was lost", older.key);
    }
    return NULL;
}

int main(void)
{
    char log_path[] = "kvstore.log.XXXXXX";
    int log_fd = mkstemp(log_path);
    if (log_fd < 0 || unlink(log_path) < 0)
        err(1, "cannot make a log in this directory");

    struct store store;
    struct client clients[CLIENTS];
    store_open(&store, log_fd);
    for (uint64_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){.store = &store, .first_key = 1 + i * ROWS_EACH};
        if (pthread_create(&clients[i].thread, NULL, client_run, &clients[i]))
            errx(1, "cannot start a client");
    }
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i].thread, NULL);
    printf("stored %zu rows\n", store.table.count);
    store_close(&store);
}
