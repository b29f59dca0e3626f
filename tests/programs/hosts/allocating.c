/* Allocates in a thread, and says so. */
#include "tests/acceptance/cases/support/case.h"

#include <pthread.h>

TARGET void step(void)
{
    void *volatile block = malloc(++sink);
    free(block);
}

static void *work(void *unused)
{
    for (int i = 0; i < 100; i++)
        step();
    return unused;
}

int main(void)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
    puts("done");
}
