// The main thread leaves first, and the process still ends with its last thread. Destructors of
// thread-specific data are measured too.
// funcs: work,destroy
// expect: calls("work") == 3 and field("destroy", "measured") == 1
#include "../acceptance/cases/support/case.h"
#include <pthread.h>

static pthread_key_t key;

TARGET void work(void)
{
    usleep(50000);
    sink++;
}
TARGET void destroy(void *text)
{
    puts(text);
    sink++;
}

static void *worker(void *unused)
{
    pthread_setspecific(key, "destroyed");
    work();
    work();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_key_create(&key, destroy);
    atexit(work);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_exit(NULL);
}
