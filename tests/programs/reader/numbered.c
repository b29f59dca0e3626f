/* numbered SEED THREADS CALLS: each thread makes that many calls of `numbered`, and call i asks
 * malloc for i bytes, so that a record says which call it is. At random, a call sleeps, calls
 * `inner` or leaves by longjmp: records of every length then lie side by side. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 16 };

static long calls;
static _Thread_local jmp_buf escape;
static _Thread_local void *volatile block;

__attribute__((noipa)) void inner(void)
{
    block = NULL;
}

__attribute__((noipa)) void numbered(long number, long dice)
{
    block = malloc((size_t)number);
    free(block);
    if (dice < 2)
        usleep(10);
    if (dice % 7 == 0)
        inner();
    if (dice % 50 == 1)
        longjmp(escape, 1);
}

/* Its return shows that a call that left by longjmp is over. */
__attribute__((noipa)) void guard(long number, long dice)
{
    if (!setjmp(escape))
        numbered(number, dice);
}

static void *work(void *seed)
{
    for (long i = 1; i <= calls; i++)
        guard(i, nrand48(seed) % 1000);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 1;
    pthread_t threads[MOST_THREADS];
    unsigned short seeds[MOST_THREADS][3] = {{0}};
    long count = strtol(argv[2], NULL, 10);
    calls = strtol(argv[3], NULL, 10);
    for (long t = 0; t < count; t++) {
        seeds[t][1] = (unsigned short)strtol(argv[1], NULL, 10);
        seeds[t][2] = (unsigned short)t;
        pthread_create(&threads[t], NULL, work, seeds[t]);
    }
    for (long t = 0; t < count; t++)
        pthread_join(threads[t], NULL);
    return 0;
}
