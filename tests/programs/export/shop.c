/* A known call tree for the exports:
 *
 *     serve x 100 -> parse x 100
 *                 -> (relay, not measured; hand_on, inlined) -> store x 100 -> flush x 1, a sleep
 *     descend x 4, recursive
 *     stock x 10 on the thread "stocker", 64 page faults each
 *     idle x 1 on the thread "idler", never returns */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

enum { ORDERS = 100, SLOW_ORDER = 50, PAGES = 64 };

static volatile unsigned sink;
static sem_t idling;

WHOLE void parse(void)
{
    for (unsigned i = 0; i < 2000; i++)
        sink += i;
}

WHOLE void flush(void)
{
    usleep(50000);
    sink++;
}

WHOLE void store(int order)
{
    if (order == SLOW_ORDER)
        flush();
    sink++;
}

static inline __attribute__((always_inline)) void hand_on(int order)
{
    store(order); /* the call of store */
    sink++;
}

WHOLE void relay(int order)
{
    hand_on(order);
}

WHOLE void serve(int order)
{
    parse(); /* the call of parse */
    relay(order);
    sink++;
}

WHOLE void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    usleep(1000);
    sink++;
}

WHOLE void stock(void)
{
    size_t page = (size_t)getpagesize();
    char *shelf =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (shelf == MAP_FAILED)
        abort();
    madvise(shelf, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        shelf[i * page] = 1;
    munmap(shelf, PAGES * page);
}

WHOLE void idle(void)
{
    sem_post(&idling);
    for (;;)
        pause();
}

static void *stocker(void *name)
{
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 10; i++)
        stock();
    return NULL;
}

static void *idler(void *name)
{
    prctl(PR_SET_NAME, name);
    idle();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sem_init(&idling, 0, 0);
    for (int order = 0; order < ORDERS; order++)
        serve(order);
    pthread_create(&thread, NULL, idler, "idler");
    sem_wait(&idling);
    descend(4);
    pthread_create(&thread, NULL, stocker, argc > 1 ? argv[1] : "stocker");
    return pthread_join(thread, NULL);
}
