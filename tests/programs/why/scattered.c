/* scattered recursion|callers CALLS: one request() in 25 sleeps in rest(), by one of many paths. */
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile long sink;
static long number;

KEPT void rest(void)
{
    if (number % 25 == 0)
        usleep(3000);
    sink++;
}

KEPT void walk(long depth);

KEPT void visit(long depth)
{
    walk(depth - 1);
    sink++;
}

KEPT void walk(long depth)
{
    if (depth)
        visit(depth);
    else
        rest();
    sink++;
}

#define EIGHT(EACH, n)                                                                             \
    EACH(n##0) EACH(n##1) EACH(n##2) EACH(n##3) EACH(n##4) EACH(n##5) EACH(n##6) EACH(n##7)
#define ALL(EACH) EIGHT(EACH, 0) EIGHT(EACH, 01) EIGHT(EACH, 02) EIGHT(EACH, 03) EIGHT(EACH, 04)
#define DEFINE(n)                                                                                  \
    KEPT void handler_##n(void)                                                                    \
    {                                                                                              \
        rest();                                                                                    \
        sink++;                                                                                    \
    }
#define CALL(n)                                                                                    \
    if (turn == (n))                                                                               \
        handler_##n();

ALL(DEFINE)

KEPT void request(char way)
{
    long turn = number / 25 % 40;
    if (way == 'r') {
        walk(1 + turn);
    } else {
        ALL(CALL)
    }
    sink++;
}

int main(int argc, char **argv)
{
    for (long calls = argc > 2 ? strtol(argv[2], NULL, 10) : 0; number < calls; number++) {
        request(*argv[1]);
        usleep(100);
    }
    return 0;
}
