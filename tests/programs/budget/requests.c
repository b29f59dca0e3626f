/* A server whose requests are little but calls of tiny functions. Its argument is a number of
 * threads that make such calls all the time. It answers each line with how many requests it has
 * served:
 *
 *     serve N    N requests
 *     fork N     N children, one after the other, that each call `in_child` once
 *     long 1     a child that calls `in_long_child` for 0.4 s of CPU time
 *     exhaust 0  allows itself no more file descriptors
 *     phases N   N calls of `uneven` that are slow, and then 2000 N that are quick */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TARGET __attribute__((noipa))
#define EIGHT(each, high)                                                                          \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5)            \
        each(high##6) each(high##7)
#define ALL(each) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4)

#define DEFINE(n)                                                                                  \
    TARGET long tiny_##n(long value)                                                               \
    {                                                                                              \
        return (value ^ 1) + (n);                                                                  \
    }
ALL(DEFINE)

#define CALL(n)                                                                                    \
    if (tiny_##n(value) != (value ^ 1) + (n))                                                      \
        abort();

static inline void call_all(long value){ALL(CALL)}

TARGET long recurse(int depth)
{
    volatile long sum = depth < 2 ? 1 : recurse(depth - 1) + recurse(depth - 2);
    return sum;
}

TARGET void request(long number)
{
    for (int i = 0; i < 1000; i++)
        call_all(number + i);
    recurse(20);
}

static void *spin(void *unused)
{
    for (long value = 0;; value++)
        call_all(value);
    return unused;
}

static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

TARGET void uneven(int rounds)
{
    for (volatile int i = 0; i < rounds; i++)
        continue;
}

TARGET void in_child(void)
{
    call_all(0);
}

TARGET void in_long_child(void)
{
    uneven(100);
}

static void run_child(int is_long)
{
    int status;
    if (fork()) {
        if (wait(&status) < 0 || status)
            abort();
        return;
    }
    if (!is_long)
        in_child();
    while (is_long && cpu_ns() < 400000000)
        in_long_child();
    _exit(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--)
        pthread_create(&thread, NULL, spin, NULL);
    long served = 0;
    char line[64] = "serve 0";
    do {
        long count = strtol(strchr(line, ' '), NULL, 10);
        if (*line == 'e')
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
        for (long i = 0; i < count; i++)
            if (*line == 's')
                request(served++);
            else if (*line == 'p')
                uneven(1000000);
            else
                run_child(*line == 'l');
        for (long i = 0; *line == 'p' && i < 2000 * count; i++)
            uneven(1);
        printf("%ld\n", served);
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
}
