// Threads fail to exec while others make calls and start, until one succeeds.
// funcs: step,visit
// expect: calls("visit") == field("visit", "measured") == 200
#include "../acceptance/cases/support/case.h"
#include <errno.h>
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

/* The kernel refuses a new thread while another is inside execve. */
static pthread_t start(void *(*work)(void *))
{
    pthread_t thread;
    int error;
    while ((error = pthread_create(&thread, NULL, work, NULL)) == EAGAIN)
        usleep(100);
    REQUIRE(!error);
    return thread;
}

int main(void)
{
    pthread_t failers[FAILERS];
    for (int i = 0; i < FAILERS; i++)
        failers[i] = start(fail);
    for (int i = 0; i < 200; i++)
        REQUIRE(!pthread_join(start(visit), NULL));
    for (int i = 0; i < FAILERS; i++)
        pthread_join(failers[i], NULL);
    pthread_join(start(succeed), NULL);
    return 1;
}
