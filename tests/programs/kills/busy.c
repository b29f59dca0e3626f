/* busy LEDGER: threads that come and go call `outer`, and it `inner`, until the process is killed.
 * LEDGER outlives the process, and has four words: calls of outer begun, of inner begun, of outer
 * returned, and of inner returned. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { OUTER, INNER, FUNCTIONS };

static struct {
    atomic_ulong begun[FUNCTIONS], returned[FUNCTIONS];
} * ledger;

__attribute__((noipa)) static void inner(unsigned turn)
{
    if (turn % 500 == 0)
        sched_yield();
}

__attribute__((noipa)) static void outer(unsigned turn)
{
    ledger->begun[INNER]++;
    inner(turn);
    ledger->returned[INNER]++;
}

static void *work(void *forever)
{
    for (unsigned turn = 0; forever || turn < 2000; turn++) {
        ledger->begun[OUTER]++;
        outer(turn);
        ledger->returned[OUTER]++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDWR) : -1;
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED)
        err(1, "cannot map the ledger");
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, work, ledger);
    while (pthread_create(&thread, NULL, work, NULL) == 0)
        pthread_join(thread, NULL);
    return 1;
}
