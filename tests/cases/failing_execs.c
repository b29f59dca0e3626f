// Threads fail to exec while others make calls and start, until one succeeds.
// funcs: step,visit
// expect: calls("visit") == field("visit", "measured") == 200
#include "../acceptance/cases/support/case.h"
#include <pthread.h>

enum { FAILERS = 3 };

TARGET void step(void)
{
    sink++;
}
TARGET void *visit(void *unused)
{
    for (int i = 0; i < 2000; i++)
        step();
    return unused;
}

static void *fail(void *unused)
{
    for (int i = 0; i < 300; i++)
        execl("/no/such/program", "program", NULL);
    return unused;
}

static void *succeed(void *unused)
{
    execl("/bin/echo", "echo", "replaced", NULL);
    return unused;
}

int main(void)
{
    pthread_t failers[FAILERS], thread;
    for (int i = 0; i < FAILERS; i++)
        REQUIRE(!pthread_create(&failers[i], NULL, fail, NULL));
    for (int i = 0; i < 200; i++)
        REQUIRE(!pthread_create(&thread, NULL, visit, NULL) && !pthread_join(thread, NULL));
    for (int i = 0; i < FAILERS; i++)
        pthread_join(failers[i], NULL);
    pthread_create(&thread, NULL, succeed, NULL);
    pthread_join(thread, NULL);
    return 1;
}
