// A machine that runs by tail calls alone does not grow, and each of its steps is counted.
// funcs: even,odd
// expect: calls("even") == 500001 and calls("odd") == 500000 and field("even", "open") == 0
#include "../acceptance/cases/support/case.h"

long odd(long n);

TARGET long even(long n)
{
    sink = n;
    return n ? odd(n - 1) : 1;
}
TARGET long odd(long n)
{
    sink = n;
    return n ? even(n - 1) : 0;
}

int main(void)
{
    printf("%ld\n", even(1000000));
}
