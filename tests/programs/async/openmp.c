/* Functions with OpenMP regions. Each region allocates once on each of its threads. */
#include <stdlib.h>

static void allocate(void)
{
    void *volatile block = malloc(1);
    free(block);
}

__attribute__((noinline)) void two_regions(void)
{
#pragma omp parallel num_threads(2)
    allocate();
#pragma omp parallel num_threads(3)
    allocate();
}

__attribute__((noinline)) void other(void)
{
#pragma omp parallel num_threads(2)
    {
        allocate();
        allocate();
    }
}

__attribute__((noinline)) void with_task(void)
{
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp task
    allocate();
}

int main(void)
{
    for (int i = 0; i < 5; i++) {
        two_regions();
        other();
        with_task();
    }
    return 0;
}
