/* Calls library.go from C. */
#include <stdio.h>

long InLibrary(long n);

__attribute__((noipa)) long in_host(long n)
{
    return InLibrary(n) + 1;
}

int main(void)
{
    long sum = 0;
    for (long i = 0; i < 20; i++)
        sum += in_host(100 * i);
    printf("%ld\n", sum);
    return 0;
}
