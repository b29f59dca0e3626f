// A signal handler leaves by siglongjmp, wherever it lands, and later calls are still measured.
// funcs: work,afterwards
// build: -O2
// build: -O2 -DALTERNATE=SA_ONSTACK
// expect: field("work", "open") == 0 and field("afterwards", "measured") == 1000
#include "../acceptance/cases/support/case.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#ifndef ALTERNATE
#define ALTERNATE 0
#endif

static sigjmp_buf again;
static volatile int jumps;

TARGET void work(void)
{
    sink += 3;
}
TARGET void afterwards(void)
{
    sink += 5;
}

static void on_timer(int signal)
{
    (void)signal;
    jumps++;
    siglongjmp(again, 1);
}

int main(void)
{
    static char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = ALTERNATE}, NULL);
    work();
    sigsetjmp(again, 1);
    if (jumps < 2000) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL);
        for (;;)
            work();
    }
    for (int i = 0; i < 1000; i++)
        afterwards();
    puts("done");
}
