/* stacks DEPTH CALLS: calls leaf() under DEPTH frames of its own, and prints the time of a call. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

__attribute__((noipa)) static void leaf(void)
{
    sink++;
}

__attribute__((noipa)) static void descend(long depth, long calls)
{
    if (depth > 1)
        descend(depth - 1, calls);
    for (long i = 0; depth == 1 && i < calls; i++)
        leaf();
    sink++;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long calls = strtol(argv[2], NULL, 10);
    clock_t start = clock();
    descend(strtol(argv[1], NULL, 10), calls);
    printf("ns %f\n", (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / (double)calls);
}
