/* background: a thread that does something now and then, until it is told to end. It takes no
 * signal. */
#pragma once
#include "common/util/error.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

struct background {
    pthread_t thread;
    sem_t must_end;
};

int background_start(struct background *background, void *(*work)(void *context), void *context,
                     struct error *err);

/* For the thread. Returns false, at once, when it is to end. */
bool background_rests(struct background *background, uint64_t rest_ns);

/* Waits for the thread's end. */
void background_end(struct background *background);
