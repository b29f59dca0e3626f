#include "analyzer/util/background.h"

#include "analyzer/util/clock.h"

#include <signal.h>
#include <string.h>

int background_start(struct background *background, void *(*work)(void *context), void *context,
                     struct error *err)
{
    sem_init(&background->must_end, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&background->thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause ? error_set(err, -cause, "cannot start a thread: %s", strerror(cause)) : 0;
}

bool background_rests(struct background *background, uint64_t rest_ns)
{
    uint64_t until_ns = clock_now_ns() + rest_ns;
    const struct timespec until = {(time_t)(until_ns / NS_PER_SECOND),
                                   (long)(until_ns % NS_PER_SECOND)};
    return sem_clockwait(&background->must_end, CLOCK_MONOTONIC, &until) != 0;
}

void background_end(struct background *background)
{
    sem_post(&background->must_end);
    pthread_join(background->thread, NULL);
}
