#include "examples/storage/log.h"

#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_BYTES = 1 << 20, COMMIT_BYTES = 256 << 10 };

struct batch {
    size_t size;
    char bytes[BATCH_BYTES];
};

struct log {
    int fd;
    pthread_t syncer;
    pthread_mutex_t lock;
    pthread_cond_t filled, drained;
    bool closing;
    struct batch *filling; /* one of `batches`; the other is being written */
    struct batch batches[2];
};

/* A function that is inlined everywhere leaves nothing to measure. */
__attribute__((noinline)) static void log_commit(int fd, struct batch *batch)
{
    if (write(fd, batch->bytes, batch->size) != (ssize_t)batch->size || fdatasync(fd) < 0)
        err(1, "cannot write the log");
    batch->size = 0;
}

static void *kv_sync_thread(void *argument)
{
    struct log *log = argument;
    pthread_setname_np(pthread_self(), "kv_sync");
    for (bool last = false; !last;) {
        pthread_mutex_lock(&log->lock);
        while (log->filling->size < COMMIT_BYTES && !log->closing)
            pthread_cond_wait(&log->filled, &log->lock);
        struct batch *full = log->filling;
        log->filling = &log->batches[full == log->batches];
        last = log->closing;
        pthread_cond_broadcast(&log->drained);
        pthread_mutex_unlock(&log->lock);
        log_commit(log->fd, full);
    }
    return NULL;
}

struct log *log_open(int fd)
{
    struct log *log = calloc(1, sizeof *log);
    if (!log)
        err(1, "cannot allocate the log");
    log->fd = fd;
    log->filling = log->batches;
    pthread_mutex_init(&log->lock, NULL);
    pthread_cond_init(&log->filled, NULL);
    pthread_cond_init(&log->drained, NULL);
    if (pthread_create(&log->syncer, NULL, kv_sync_thread, log))
        errx(1, "cannot start the sync thread");
    return log;
}

void log_append(struct log *log, const void *record, size_t size)
{
    pthread_mutex_lock(&log->lock);
    while (log->filling->size + size > BATCH_BYTES)
        pthread_cond_wait(&log->drained, &log->lock);
    memcpy(log->filling->bytes + log->filling->size, record, size);
    log->filling->size += size;
    if (log->filling->size >= COMMIT_BYTES)
        pthread_cond_signal(&log->filled);
    pthread_mutex_unlock(&log->lock);
}

void log_close(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    log->closing = true;
    pthread_cond_signal(&log->filled);
    pthread_mutex_unlock(&log->lock);
    pthread_join(log->syncer, NULL);
    close(log->fd);
    free(log);
}
