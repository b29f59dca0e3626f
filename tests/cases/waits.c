// Time off the CPU goes to what the thread waits for, also in system calls that the program makes
// itself, and while a signal handler makes others.
// funcs: wait_*
// env: HWPROF_EVENTS=waits
// expect: stat("wait_for_lock", "lock-wait-ns", "total") > 9 * stat("wait_for_lock", "other-wait-ns", "total")
// expect: stat("wait_for_socket", "net-wait-ns", "total") > 9 * stat("wait_for_socket", "other-wait-ns", "total")
// expect: stat("wait_inline", "sleep-ns", "total") > 9 * stat("wait_inline", "other-wait-ns", "total")
#include "../acceptance/cases/support/case.h"
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

enum { SIGNALS = 10, PAUSE_US = 20000 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_waiting;
static int sockets[2], wake_up[2], waiter_stat;

/* Returns -1000 if the flags, the red zone or a register that the kernel keeps has changed. */
long checked_call(const void *first, const void *second, long number);
#ifdef __x86_64__
ASM_FUNCTION(checked_call, "mov %rdx, %rax; mov $5, %r8d; mov $6, %r9d; mov $7, %r10d;"
                           "mov %r8, -8(%rsp); mov %r9, -128(%rsp); cmp %r8, %r8; syscall; jne 9f;"
                           "cmp $5, %r8; jne 9f; cmp $7, %r10; jne 9f; cmp %r8, -8(%rsp); jne 9f;"
                           "cmp %r9, -128(%rsp); jne 9f; ret; 9: mov $-1000, %rax; ret");
#else
ASM_FUNCTION(checked_call, "mov x8, x2; mov x9, x2; mov x16, #5; mov x17, #6; cmp x16, x16;"
                           "svc #0; b.ne 9f; cmp x8, x9; ccmp x16, #5, #0, eq;"
                           "ccmp x17, #6, #0, eq; b.ne 9f; ret; 9: mov x0, #-1000; ret");
#endif

TARGET void wait_for_lock(void)
{
    sem_post(&is_waiting);
    pthread_mutex_lock(&lock);
}

TARGET void wait_for_socket(void)
{
    char byte;
    sem_post(&is_waiting);
    REQUIRE(read(sockets[0], &byte, 1) == 1);
}

TARGET void wait_inline(void)
{
    struct timespec length = {.tv_nsec = SIGNALS * PAUSE_US * 1000L};
    REQUIRE(!checked_call(&length, NULL, SYS_nanosleep));
}

static void on_signal(int signal)
{
    (void)signal;
    REQUIRE(fcntl(wake_up[1], F_GETFD) >= 0 && write(wake_up[1], "", 1) == 1);
}

static void *waiter(void *unused)
{
    waiter_stat = open("/proc/thread-self/stat", O_RDONLY);
    wait_for_lock();
    wait_for_socket();
    return unused;
}

static int waiter_is_blocked(void)
{
    char text[128] = "";
    REQUIRE(pread(waiter_stat, text, sizeof text - 1, 0) > 0);
    return strstr(text, ") S ") != NULL;
}

static void interrupt_often(pthread_t thread)
{
    sem_wait(&is_waiting);
    while (!waiter_is_blocked())
        usleep(1000);
    for (int i = 0; i < SIGNALS; i++) {
        pthread_kill(thread, SIGUSR1);
        usleep(PAUSE_US);
    }
}

int main(void)
{
    sem_init(&is_waiting, 0, 0);
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) && !pipe(wake_up));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    pthread_mutex_lock(&lock);
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, waiter, NULL));
    interrupt_often(thread);
    pthread_mutex_unlock(&lock);
    interrupt_often(thread);
    REQUIRE(write(sockets[1], "", 1) == 1);
    pthread_join(thread, NULL);
    wait_inline();
}
