// A signal handler forks, and both processes go back to whatever it interrupted.
// funcs: work
// expect: calls("work") >= reported("work") and field("work", "open") == 0
#include "../acceptance/cases/support/case.h"
#include "support/fork_and_wait.h"
#include <signal.h>
#include <sys/time.h>

static volatile int forks;

TARGET long work(long x)
{
    sink += x;
    return x ^ 3;
}

static void on_timer(int signal)
{
    (void)signal;
    fork_and_wait();
    if (!is_child && ++forks < 60)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

int main(void)
{
    long calls = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
    for (; forks < 60 && !is_child; calls++)
        REQUIRE(work(calls) == (calls ^ 3));
    if (is_child)
        _exit(work(1) != 2);
    printf("%d\n", failures);
    fprintf(stderr, "work=%ld\n", calls);
}
