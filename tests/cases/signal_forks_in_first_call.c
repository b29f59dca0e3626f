// A signal handler forks during a thread's first measured call, and the child goes back to it.
// funcs: work
// expect: calls("work") >= 100
#include "../acceptance/cases/support/case.h"
#include "support/fork_and_wait.h"
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

static volatile int has_forked;
static sigset_t timer_signal;

TARGET long work(long x)
{
    sink += x;
    return x ^ 3;
}

static void on_timer(int signal)
{
    (void)signal;
    fork_and_wait();
    has_forked = 1;
}

static void *call_once(void *delay_us)
{
    pthread_sigmask(SIG_UNBLOCK, &timer_signal, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = (long)delay_us}, NULL);
    REQUIRE(work(1) == 2);
    while (!has_forked)
        continue;
    if (is_child)
        _exit(0);
    return NULL;
}

int main(void)
{
    sigemptyset(&timer_signal);
    sigaddset(&timer_signal, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer_signal, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    for (long delay_us = 2; delay_us <= 200; delay_us += 2) {
        pthread_t thread;
        has_forked = 0;
        REQUIRE(!pthread_create(&thread, NULL, call_once, (void *)delay_us));
        pthread_join(thread, NULL);
    }
    printf("%d\n", failures);
}
