/* Two calls with many short callees each. The second never returns. */
#include <stdlib.h>

static volatile int steps;

__attribute__((noipa)) void step(void)
{
    steps++;
}

__attribute__((noipa)) void serve(int last)
{
    for (int i = 0; i < 5000; i++)
        step();
    if (last)
        exit(0);
}

int main(void)
{
    serve(0);
    serve(1);
}
