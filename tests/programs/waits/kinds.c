/* Waits in each way that libc offers, each in a function wait_NAME, and prints for each what it has
 * measured of itself: "NAME ELAPSED CPU QUEUED", in nanoseconds. With an argument it first reads a
 * line from its input, so that hwprof can attach. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HOLD_MS = 20, PAGE = 4096, PAGES = 400, SYNCS = 20, FUTEX_WAIT = 0, FUTEX_WAKE = 1 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    long before[4];
    pthread_rwlock_t lock;
} tree = {.lock = PTHREAD_RWLOCK_INITIALIZER};
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static sem_t semaphore, started;
static int word, is_ready, sockets[2], pipes[2], socket_set, pipe_set, data, same_data, system_v;
static volatile int is_spinning;
static char page[PAGE];

static void check(int holds)
{
    if (!holds)
        abort();
}

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long queued(void)
{
    char text[64] = "", *rest;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (fd < 0)
        return 0;
    check(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    strtoll(text, &rest, 10);
    return strtoll(rest, NULL, 10);
}

static void hold(void)
{
    usleep(HOLD_MS * 1000);
}

static void hold_for_waiter(void)
{
    sem_post(&started);
    hold();
}

struct times {
    long long elapsed, cpu, queued;
};

/* All three as of one moment: no preemption has come between them. */
static struct times times(void)
{
    for (;;) {
        long long before = queued(), cpu = now(CLOCK_THREAD_CPUTIME_ID);
        struct times times = {now(CLOCK_MONOTONIC), cpu, queued()};
        if (times.queued == before)
            return times;
    }
}

static void print_since(const char *name, struct times start)
{
    struct times end = times();
    printf("%s %lld %lld %lld\n", name, end.elapsed - start.elapsed, end.cpu - start.cpu,
           end.queued - start.queued);
}

#define WAIT(name, ...)                                                                            \
    __attribute__((noinline)) void wait_##name(void)                                               \
    {                                                                                              \
        struct times start = times();                                                              \
        __VA_ARGS__;                                                                               \
        print_since(#name, start);                                                                 \
    }
#define OTHER_THREAD(name, ...)                                                                    \
    static void *name(void *unused)                                                                \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return unused;                                                                             \
    }

static void take_byte(int fd)
{
    check(read(fd, page, 1) == 1);
}

static void sync_often(int (*sync_file)(int))
{
    for (int i = 0; i < SYNCS; i++)
        check(pwrite(data, page, PAGE, 0) == PAGE && !sync_file(data));
}

static void touch_pages(void)
{
    volatile char *bytes = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ, MAP_SHARED, data, 0);
    madvise((void *)bytes, (size_t)PAGES * PAGE, MADV_RANDOM);
    for (size_t i = 0; i < PAGES; i++)
        (void)bytes[i * PAGE];
    munmap((void *)bytes, (size_t)PAGES * PAGE);
}

static void read_pages(void)
{
    for (off_t i = 0; i < PAGES; i++)
        check(pread(data, page, PAGE, i * PAGE) == PAGE);
}

static void select_one(int fd)
{
    fd_set set = {0};
    FD_SET(fd, &set);
    select(fd + 1, &set, NULL, NULL, NULL);
}

static void epoll_one(int set, int timeout_ms)
{
    struct epoll_event event;
    epoll_wait(set, &event, 1, timeout_ms);
}

static void wait_until_ready(void)
{
    pthread_mutex_lock(&table_lock);
    while (!is_ready)
        pthread_cond_wait(&ready, &table_lock);
    pthread_mutex_unlock(&table_lock);
}

static void spin(long long ns)
{
    for (long long end = now(CLOCK_THREAD_CPUTIME_ID) + ns; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        continue;
}

static void run_child(void)
{
    pid_t child = fork();
    if (!child) {
        hold();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

WAIT(mutex, pthread_mutex_lock(&table_lock), pthread_mutex_unlock(&table_lock))
WAIT(rwlock, pthread_rwlock_rdlock(&tree.lock), pthread_rwlock_unlock(&tree.lock))
WAIT(condition, wait_until_ready())
WAIT(semaphore, sem_wait(&semaphore))
WAIT(system_v, semop(system_v, &(struct sembuf){.sem_op = -1}, 1))
WAIT(futex, syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL))
WAIT(flock, flock(data, LOCK_EX), flock(data, LOCK_UN))
WAIT(fsync, sync_often(fsync))
WAIT(fdatasync, sync_often(fdatasync))
WAIT(file_read, read_pages())
WAIT(faults, touch_pages())
WAIT(sleep_then_faults, hold(), touch_pages())
WAIT(socket_read, take_byte(sockets[0]))
WAIT(recv, recv(sockets[0], page, 1, 0))
WAIT(poll, poll((struct pollfd[]){{pipes[0], POLLIN, 0}, {sockets[0], POLLIN, 0}}, 2, -1),
     take_byte(sockets[0]))
WAIT(select, select_one(sockets[0]), take_byte(sockets[0]))
WAIT(epoll, epoll_one(socket_set, -1), take_byte(sockets[0]))
WAIT(usleep, hold())
WAIT(empty_poll, poll(NULL, 0, HOLD_MS))
WAIT(empty_select, select(0, NULL, NULL, NULL, &(struct timeval){0, HOLD_MS * 1000L}))
WAIT(epoll_timeout, epoll_one(pipe_set, HOLD_MS))
WAIT(pipe_read, take_byte(pipes[0]))
WAIT(pipe_epoll, epoll_one(pipe_set, -1), take_byte(pipes[0]))
WAIT(child, run_child())
WAIT(cpu, spin(HOLD_MS * 1000000LL), is_spinning = 0)

OTHER_THREAD(hold_mutex, pthread_mutex_lock(&table_lock), hold_for_waiter(),
             pthread_mutex_unlock(&table_lock))
OTHER_THREAD(hold_rwlock, pthread_rwlock_wrlock(&tree.lock), hold_for_waiter(),
             pthread_rwlock_unlock(&tree.lock))
OTHER_THREAD(signal_ready, hold_for_waiter(), pthread_mutex_lock(&table_lock), is_ready = 1,
             pthread_mutex_unlock(&table_lock), pthread_cond_signal(&ready))
OTHER_THREAD(post, hold_for_waiter(), sem_post(&semaphore))
OTHER_THREAD(post_system_v, hold_for_waiter(), semop(system_v, &(struct sembuf){.sem_op = 1}, 1))
OTHER_THREAD(wake, hold_for_waiter(), word = 1, syscall(SYS_futex, &word, FUTEX_WAKE, 1))
OTHER_THREAD(hold_file, flock(same_data, LOCK_EX), hold_for_waiter(), flock(same_data, LOCK_UN))
OTHER_THREAD(send_byte, hold_for_waiter(), check(write(sockets[1], "", 1) == 1))
OTHER_THREAD(pipe_byte, hold_for_waiter(), check(write(pipes[1], "", 1) == 1))
OTHER_THREAD(compete, sem_post(&started); while (is_spinning) continue)

static void beside(void *(*other)(void *), void (*waiter)(void))
{
    pthread_t thread;
    pthread_create(&thread, NULL, other, NULL);
    sem_wait(&started);
    waiter();
    pthread_join(thread, NULL);
}

static int set_of(int fd)
{
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    return set;
}

static void set_up(void)
{
    check(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) && !pipe(pipes));
    socket_set = set_of(sockets[0]);
    pipe_set = set_of(pipes[0]);
    data = open("table.data", O_RDWR | O_CREAT, 0600);
    same_data = open("table.data", O_RDONLY);
    for (int i = 0; i < PAGES; i++)
        check(write(data, page, PAGE) == PAGE);
    posix_fadvise(data, 0, 0, POSIX_FADV_RANDOM);
    sem_init(&semaphore, 0, 0);
    sem_init(&started, 0, 0);
}

static void uncached(void (*waiter)(void))
{
    fsync(data);
    posix_fadvise(data, 0, 0, POSIX_FADV_DONTNEED);
    waiter();
}

int main(int argc, char **argv)
{
    (void)argv;
    set_up();
    if (argc > 1) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    beside(hold_mutex, wait_mutex);
    beside(hold_rwlock, wait_rwlock);
    beside(signal_ready, wait_condition);
    beside(post, wait_semaphore);
    system_v = semget(IPC_PRIVATE, 1, 0600);
    beside(post_system_v, wait_system_v);
    semctl(system_v, 0, IPC_RMID);
    beside(wake, wait_futex);
    beside(hold_file, wait_flock);
    wait_fsync();
    wait_fdatasync();
    uncached(wait_file_read);
    uncached(wait_faults);
    uncached(wait_sleep_then_faults);
    beside(send_byte, wait_socket_read);
    beside(send_byte, wait_recv);
    beside(send_byte, wait_poll);
    beside(send_byte, wait_select);
    beside(send_byte, wait_epoll);
    wait_usleep();
    wait_empty_poll();
    wait_empty_select();
    wait_epoll_timeout();
    beside(pipe_byte, wait_pipe_read);
    beside(pipe_byte, wait_pipe_epoll);
    wait_child();

    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    is_spinning = 1;
    beside(compete, wait_cpu);
    return 0;
}
