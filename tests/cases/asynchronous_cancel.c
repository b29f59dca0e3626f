// Threads are cancelled at any instruction, the probe's too, and their cleanup handlers run.
// funcs: step,outer
// slow: it takes many threads to hit a single instruction
// expect: calls("step") > 0 and field("outer", "open") == field("step", "open") == 0
#include "../acceptance/cases/support/case.h"
#include <pthread.h>
#include <semaphore.h>

enum { THREADS = 1500 };
static sem_t running;
static int cleaned;

TARGET void step(void)
{
    sink++;
}
TARGET void outer(void)
{
    for (;;)
        step();
}

static void clean(void *unused)
{
    (void)unused;
    cleaned++;
}

static void *work(void *unused)
{
    pthread_cleanup_push(clean, NULL);
    sem_post(&running);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); // NOLINT: it is what is tested
    outer();
    pthread_cleanup_pop(0);
    return unused;
}

int main(void)
{
    sem_init(&running, 0, 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        void *result;
        REQUIRE(!pthread_create(&thread, NULL, work, NULL));
        sem_wait(&running);
        usleep(i % 200);
        pthread_cancel(thread);
        REQUIRE(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    }
    REQUIRE(cleaned == THREADS);
}
