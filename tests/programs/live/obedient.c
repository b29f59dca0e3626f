/* obedient: does what each line of its input says, and answers "ok" when that is done.
 *
 *     step N       calls step() N times; each allocates 24 bytes and frees them
 *     burn MS      calls burn(), which spins for that much CPU time
 *     nap MS       calls nap(), which sleeps
 *     settle 0     starts the thread "resident", which stays in resident() for good
 *     tell MS      has that thread use MS of CPU time, and allocate MS times, inside resident()
 *     pace N       starts the thread "pacer", which calls tick() N times a second
 *     storm N      starts N threads that call outer(), which calls step() twice, without a break
 *
 * At the end of its input it fails if a function ever gave a wrong result. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MEASURED __attribute__((noinline, used))

enum { NS_PER_MS = 1000000, NS_PER_S = 1000000000 };

static sem_t told, done;
static long told_ms, pace;
static atomic_long wrong_results, ticks;

static long long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * (long long)NS_PER_S + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(long ms)
{
    long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + (long long)ms * NS_PER_MS;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        ;
}

static inline __attribute__((always_inline)) void allocate(void)
{
    void *volatile block = malloc(24);
    free(block);
}

MEASURED static long step(long value)
{
    allocate();
    return value + 1;
}

MEASURED static long outer(long value)
{
    return 3 * step(step(value));
}

MEASURED static void burn(long ms)
{
    spin(ms);
}

MEASURED static void nap(long ms)
{
    wrong_results += usleep((useconds_t)ms * 1000) != 0;
}

MEASURED static void tick(void)
{
    ticks++;
}

MEASURED static void *resident(void *unused)
{
    pthread_setname_np(pthread_self(), "resident");
    while (sem_post(&done) == 0 && sem_wait(&told) == 0) {
        spin(told_ms);
        for (long i = 0; i < told_ms; i++)
            allocate();
    }
    wrong_results++;
    return unused;
}

static void *pacer(void *unused)
{
    pthread_setname_np(pthread_self(), "pacer");
    for (long long due_ns = now_ns(CLOCK_MONOTONIC); pace; due_ns += NS_PER_S / pace) {
        struct timespec due = {due_ns / NS_PER_S, due_ns % NS_PER_S};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        tick();
    }
    return unused;
}

static void *stormer(void *unused)
{
    pthread_setname_np(pthread_self(), "stormer");
    for (long i = 0; outer(i) == 3 * (i + 2); i++)
        ;
    wrong_results++;
    return unused;
}

static void start(void *(*function)(void *), long count)
{
    for (pthread_t thread; count > 0; count--)
        wrong_results += pthread_create(&thread, NULL, function, NULL) != 0;
}

static void obey(const char *word, long number)
{
    if (strcmp(word, "step") == 0) {
        for (long i = 0; i < number; i++)
            wrong_results += step(i) != i + 1;
    } else if (strcmp(word, "burn") == 0) {
        burn(number);
    } else if (strcmp(word, "nap") == 0) {
        nap(number);
    } else if (strcmp(word, "settle") == 0) {
        start(resident, 1);
        sem_wait(&done);
    } else if (strcmp(word, "tell") == 0) {
        told_ms = number;
        sem_post(&told);
        sem_wait(&done);
    } else if (strcmp(word, "pace") == 0) {
        pace = number;
        start(pacer, 1);
    } else if (strcmp(word, "storm") == 0) {
        start(stormer, number);
    } else {
        wrong_results++;
    }
}

int main(void)
{
    sem_init(&told, 0, 0);
    sem_init(&done, 0, 0);
    for (char line[80]; fgets(line, sizeof line, stdin);) {
        char *number = line;
        const char *word = strsep(&number, " ");
        obey(word, number ? strtol(number, NULL, 10) : 0);
        puts("ok");
        fflush(stdout);
    }
    return wrong_results != 0;
}
