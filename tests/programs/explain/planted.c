/* planted CAUSE [CALLS [stray|crowded]]: calls request(), and makes one call in 50 slow in the way
 * named. With "stray", the call that runs longest has nothing to do with that. With "crowded", a
 * rival also takes the CPU from seven ordinary calls. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEASURED __attribute__((noipa))

enum { USUAL_ROUNDS = 20000, LONG_ROUNDS = 30 * USUAL_ROUNDS, WAIT_US = 2000, PAGES = 256 };

static const char *cause;
static _Thread_local bool stray, gives_way;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t take_lock, lock_taken, take_cpu, cpu_left;
static volatile unsigned long sink;

static bool planted(const char *name)
{
    return strcmp(cause, name) == 0;
}

static void spin(int rounds)
{
    unsigned long value = sink;
    for (int i = 0; i < rounds; i++) {
        value = value * 3 + 1;
        __asm__ volatile("" : "+r"(value));
    }
    sink = value;
}

static void touch_new_pages(void)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
    munmap(memory, PAGES * page);
}

static void *hold_lock(void *unused)
{
    while (sem_wait(&take_lock) == 0) {
        pthread_mutex_lock(&lock);
        sem_post(&lock_taken);
        usleep(WAIT_US);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void *crowd(void *unused)
{
    while (sem_wait(&take_cpu) == 0) {
        spin(3 * LONG_ROUNDS);
        sem_post(&cpu_left);
    }
    return unused;
}

static void start_rival(void)
{
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    sem_init(&take_cpu, 0, 0);
    sem_init(&cpu_left, 0, 0);
    pthread_t rival;
    pthread_create(&rival, NULL, crowd, NULL);
}

/* It never blocks, so to the kernel this is preemption. */
static void give_way(void)
{
    sem_post(&take_cpu);
    while (sem_trywait(&cpu_left))
        sched_yield();
}

MEASURED static void parse(void)
{
    spin(USUAL_ROUNDS / 2);
}

MEASURED static void look_up(bool slow)
{
    spin(slow ? LONG_ROUNDS : USUAL_ROUNDS / 2);
}

MEASURED static void request(bool slow)
{
    parse();
    look_up(slow && planted("callee"));
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    if (slow && planted("sleep"))
        usleep(WAIT_US);
    if (slow && planted("faults"))
        touch_new_pages();
    if (slow && (planted("loop") || planted("caller") || planted("thread")))
        spin(LONG_ROUNDS);
    if (stray)
        spin(3 * LONG_ROUNDS);
    if (gives_way)
        give_way();
}

MEASURED static void serve_client(bool slow)
{
    request(slow);
    sink++;
}

MEASURED static void *compact(void *unused)
{
    request(true);
    sink++;
    return unused;
}

static void *compact_often(void *calls)
{
    pthread_setname_np(pthread_self(), "compactor");
    for (int i = 0; i < *(int *)calls / 50; i++)
        serve_client(true);
    return NULL;
}

int main(int argc, char **argv)
{
    cause = argv[1];
    int calls = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 2000;
    bool crowded = argc > 3 && strcmp(argv[3], "crowded") == 0;
    if (crowded)
        start_rival();
    pthread_t other;
    sem_init(&take_lock, 0, 0);
    sem_init(&lock_taken, 0, 0);
    pthread_create(&other, NULL, planted("thread") ? compact_often : hold_lock, &calls);
    for (int i = 1; i <= calls; i++) {
        bool slow = i % 50 == 0 && !planted("thread");
        stray = argc > 3 && i == 501;
        gives_way = crowded && i > 1001 && i <= 1008;
        if (slow && planted("lock")) {
            sem_post(&take_lock);
            sem_wait(&lock_taken);
        }
        if (slow && planted("caller"))
            compact(NULL);
        else
            serve_client(slow);
    }
    if (planted("thread"))
        pthread_join(other, NULL);
    puts("done");
}
