/* busy CALLS: on each of two threads, `outer` is called that often, and calls `inner` twice. */
#include <pthread.h>
#include <stdlib.h>

static long calls;
static _Thread_local volatile long total;

__attribute__((noipa)) void inner(void)
{
    total++;
}

__attribute__((noipa)) void outer(void)
{
    inner();
    inner();
    total++;
}

__attribute__((noipa)) void *loop(void *unused)
{
    for (long i = 0; i < calls; i++)
        outer();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 1;
    calls = strtol(argv[1], NULL, 10);
    pthread_t other;
    pthread_create(&other, NULL, loop, NULL);
    loop(NULL);
    return pthread_join(other, NULL);
}
