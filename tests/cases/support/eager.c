/* A library whose constructor calls its own function, and starts a thread that goes on doing so. */
#include <pthread.h>

static volatile long total;
static pthread_t thread;

long eager_step(long x);
long eager_finish(void);

__attribute__((noipa)) long eager_step(long x)
{
    return total += x;
}

static void *spin(void *unused)
{
    for (int i = 0; i < 100000; i++)
        eager_step(1);
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    eager_step(5);
    pthread_create(&thread, NULL, spin, NULL);
}

long eager_finish(void)
{
    pthread_join(thread, NULL);
    return total;
}
