// Signals whose handlers make measured calls land while exceptions cross other measured calls.
// funcs: thrower,middle,on_timer
// build: -O2
// build: -O2 -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL
// expect: calls("on_timer") == reported("handled") and field("middle", "open") == 0
// expect: field("middle", "unwound") == field("thrower", "unwound") == 20000
#include "../acceptance/cases/support/case.h"
#include <csignal>
#include <sys/time.h>

static volatile long handled;

TARGET void thrower(long x)
{
    if (x >= 0)
        throw x;
}
TARGET void middle(long x)
{
    thrower(x);
    sink = x;
}
TARGET void on_timer(int signal)
{
    handled = handled + (signal == SIGALRM);
}

int main()
{
    long sum = 0;
    struct itimerval timer = {{0, 50}, {0, 50}};
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &timer, nullptr);
    for (long i = 0; i < 20000; i++) {
        try {
            middle(i);
        } catch (long &x) {
            sum += x;
        }
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", sum);
    fprintf(stderr, "handled=%ld\n", handled);
}
