/* idlers THREADS CALLS: each thread calls step() once and stays. Then main calls it CALLS times. */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t has_called;

__attribute__((noinline)) void step(void)
{
    static volatile long steps;
    steps++;
}

static void *idle(void *unused)
{
    step();
    sem_post(&has_called);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: idlers THREADS CALLS");
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    sem_init(&has_called, 0, 0);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, &small, idle, NULL))
            errx(1, "cannot start a thread");
        sem_wait(&has_called);
    }
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        step();
}
