/* Runs server.c from a library. It first spends time in a function with a name that is there too.
 */
#include <time.h>

int serve(int argc, char **argv);

static volatile unsigned sink;

__attribute__((noipa)) static void hash_byte(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        for (unsigned i = 0; i < 100000; i++)
            sink++;
}

int main(int argc, char **argv)
{
    hash_byte();
    return serve(argc, argv);
}
