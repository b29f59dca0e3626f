/* known MODE: work whose figures the program knows by itself, and prints to standard error. */
#define _GNU_SOURCE
#include "tests/acceptance/cases/support/case.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

enum { PAGES = 100, THREADS = 200 };

static long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

TARGET void tiny(void)
{
    sink++;
}

TARGET void wrapper(void)
{
    tiny();
    sink++;
}

static void nest(void)
{
    for (int i = 0; i < 20000; i++)
        wrapper();
}

TARGET void nap(void)
{
    usleep(100);
    sink++;
}

TARGET void mixture(void)
{
    long before = switches(), cpu_before = now_ns(CLOCK_THREAD_CPUTIME_ID);
    long time_before = now_ns(CLOCK_MONOTONIC_RAW);
    for (int i = 0; i < 300; i++) {
        nap();
        for (int k = 0; k < 200000; k++)
            sink += k;
        for (int k = 0; k < 20; k++)
            tiny();
    }
    fprintf(stderr, "switches=%ld\ncpu=%ld\ntime=%ld\n", switches() - before,
            now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before,
            now_ns(CLOCK_MONOTONIC_RAW) - time_before);
}

TARGET void touch(char *pages)
{
    for (long i = 0; i < PAGES; i++)
        pages[i * getpagesize()] = 1;
}

static void fault(void)
{
    for (int i = 0; i < 20; i++) {
        size_t size = PAGES * (size_t)getpagesize();
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        touch(pages);
        if (i == 10)
            closefrom(3);
    }
}

/* Every tenth call takes a hundred times as long. */
TARGET void uneven(long i)
{
    for (int k = i % 10 ? 50 : 5000; k; k--)
        sink += k;
}

TARGET long recurse(int depth)
{
    uneven(0);
    return depth ? recurse(depth - 1) + sink : 0;
}

TARGET void hot(void)
{
    for (long i = 0; i < 400000; i++)
        uneven(i);
    for (int i = 0; i < 300; i++)
        recurse(20);
    sink++;
}

TARGET void left(unsigned path, int depth);
TARGET void right(unsigned path, int depth);

static inline void branch(unsigned path, int depth)
{
    if (depth)
        (path & 1 ? left : right)(path >> 1, depth - 1);
}

TARGET void left(unsigned path, int depth)
{
    branch(path, depth);
    sink++;
}

TARGET void right(unsigned path, int depth)
{
    branch(path, depth);
    sink--;
}

TARGET void all_paths(void)
{
    for (unsigned path = 0; path < 1 << 16; path++)
        branch(path, 16);
    sink++;
}

static void *wait_for_all(void *barrier)
{
    nap();
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* Prints how many descriptors it can open while all of its threads are being measured. */
static void crowd(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, wait_for_all, &barrier));
    pthread_barrier_wait(&barrier);
    int opened = 0;
    while (open("/dev/null", O_RDONLY) >= 0)
        opened++;
    fprintf(stderr, "descriptors=%d\n", opened);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *once(void *tid)
{
    *(pid_t *)tid = gettid();
    tiny();
    return NULL;
}

/* Only a process with one thread may enter a user namespace. */
static void alone_again(void)
{
    pthread_t thread;
    pid_t tid;
    REQUIRE(!pthread_create(&thread, NULL, once, &tid));
    pthread_join(thread, NULL);
    while (!tgkill(getpid(), tid, 0)) /* the kernel counts a thread for a while after its join */
        usleep(1000);
    usleep(20000);
    printf("%d\n", unshare(CLONE_VM));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"mixture", mixture}, {"fault", fault}, {"nest", nest},        {"hot", hot},
                 {"paths", all_paths}, {"crowd", crowd}, {"alone", alone_again}};
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name))
            modes[i].run();
}
