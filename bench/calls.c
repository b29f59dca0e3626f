/* calls LOOP CALLS [THREADS [WARM_UP_CALLS]]: runs a loop of loops.c in each thread, and prints
 *
 *     ns N     the thread's CPU time a call, kernel mode included; the mean of the threads
 *     kib N    the resident memory while every thread still lives */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/loops.h"

enum { MAX_THREADS = 4096 };

static const struct loop *loop;
static long calls, warm_up_calls;
static pthread_barrier_t together;

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_loop(void)
{
    if (loop->prepare)
        loop->prepare();
    if (warm_up_calls)
        loop->run(warm_up_calls);
    pthread_barrier_wait(&together);
    double start = cpu_ns();
    loop->run(calls);
    double ns = (cpu_ns() - start) / (double)calls;
    pthread_barrier_wait(&together);
    return ns;
}

static void *worker(void *ns)
{
    *(double *)ns = time_loop();
    pthread_barrier_wait(&together); /* stays until the memory is read */
    return NULL;
}

static void print_memory(void)
{
    char line[256];
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        err(1, "cannot open /proc/self/smaps_rollup");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Rss:", 4) == 0)
            printf("kib %ld\n", strtol(line + 4, NULL, 10));
    fclose(file);
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];
    static double ns[MAX_THREADS];
    long count = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    calls = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    warm_up_calls = argc > 4 ? strtol(argv[4], NULL, 10) : 0;
    if (calls < 1 || count < 1 || count > MAX_THREADS)
        errx(2, "usage: calls LOOP CALLS [THREADS [WARM_UP_CALLS]]");
    for (loop = loops; strcmp(loop->name, argv[1]);)
        if (!(++loop)->name)
            errx(2, "bench/loops.c has no loop named '%s'", argv[1]);

    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (long i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, worker, &ns[i]))
            errx(1, "cannot start thread %ld", i);
    double sum = time_loop();
    print_memory();
    pthread_barrier_wait(&together);
    for (long i = 1; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += ns[i];
    }
    printf("ns %f\n", sum / (double)count);
}
