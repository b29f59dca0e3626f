/* Starts up, and then serves requests until the file that argv[1] names exists. It prints how many.
 * A request spends its time in two long functions, and in very many calls of a tiny one. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) void

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spin(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink = sink * 31 + i;
}

FUNCTION load_tables(void)
{
    while (clock() < CLOCKS_PER_SEC / 3)
        spin(100000);
}

FUNCTION hash_byte(void)
{
    for (unsigned i = 0; i < 8; i++) /* not by spin, so that its samples have this name */
        sink = sink * 31 + i;
}

FUNCTION parse(void)
{
    for (int i = 0; i < 4000; i++)
        hash_byte();
}

FUNCTION execute(void)
{
    spin(40000);
}

FUNCTION handle(void)
{
    parse();
    execute();
    sink++;
}

FUNCTION dispatch(void)
{
    handle();
    sink++;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    load_tables();
    unsigned long requests = 0;
    for (; access(argv[1], F_OK) != 0; requests++)
        dispatch();
    printf("%lu\n", requests);
    return 0;
}
