// A threaded program whose other threads open nothing always gets the lowest free descriptor.
// funcs: wait_for_ever
// expect: field("wait_for_ever", "open") == 100
#include "../acceptance/cases/support/case.h"
#include <pthread.h>
#include <time.h>

enum { THREADS = 100 };
static pthread_barrier_t started;

TARGET void *wait_for_ever(void *unused)
{
    pthread_barrier_wait(&started);
    for (;;)
        pause();
    return unused;
}

int main(void)
{
    pthread_barrier_init(&started, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&(pthread_t){0}, NULL, wait_for_ever, NULL));
    pthread_barrier_wait(&started);
    int lowest = dup(STDOUT_FILENO);
    for (int i = 0; i < 5000; i++) {
        REQUIRE(!close(lowest));
        usleep(50);
        REQUIRE(dup(STDOUT_FILENO) == lowest);
    }
}
