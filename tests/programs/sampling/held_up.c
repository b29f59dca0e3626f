/* held_up LIBRARY: begins two long waits while the sampler is held up in reading perf's records.
 * One follows another wait, and one is in a library that is loaded meanwhile.
 *
 * With LIBRARY defined, this is that library. With SLOW_DISK, it is one for hwprof, which then
 * takes long to open these files:
 *
 *     slow        for as long as the program keeps the FIFO "gate" open
 *     late        200 ms
 *     costly.so   25 ms of CPU time */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOMENT_US = 50000, LONG_WAIT_US = 800000 };

#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

#if defined(SLOW_DISK)

int access(const char *path, int mode)
{
    const char *name = strrchr(path, '/');
    if (name && !strcmp(name, "/slow")) {
        int gate = open("gate", O_RDONLY);
        if (read(gate, &(char){0}, 1) == 0)
            usleep(MOMENT_US);
        close(gate);
    }
    if (name && !strcmp(name, "/late"))
        usleep(4 * MOMENT_US);
    if (name && !strcmp(name, "/costly.so"))
        for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;)
            continue;
    return faccessat(AT_FDCWD, path, mode, 0);
}

#elif defined(LIBRARY)

void wait_in_library(void)
{
    usleep(LONG_WAIT_US);
    NO_TAIL_CALL;
}

#else

static sem_t may_move;

__attribute__((noipa)) static void first_wait(void)
{
    sem_wait(&may_move);
    NO_TAIL_CALL;
}

__attribute__((noipa)) static void second_wait(void)
{
    usleep(LONG_WAIT_US);
    NO_TAIL_CALL;
}

static void *move(void *unused)
{
    first_wait();
    second_wait();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t mover;
    sem_init(&may_move, 0, 0);
    pthread_create(&mover, NULL, move, NULL);
    usleep(MOMENT_US);
    int slow = open("slow", O_RDWR | O_CREAT, 0600);
    if (argc != 2 || mkfifo("gate", 0600) < 0 ||
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, slow, 0) == MAP_FAILED)
        err(1, "cannot map a file");
    int gate = open("gate", O_WRONLY);
    sem_post(&may_move);
    void (*wait_in_library)(void) =
        (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "wait_in_library");
    close(gate);
    wait_in_library();
    return pthread_join(mover, NULL);
}

#endif
