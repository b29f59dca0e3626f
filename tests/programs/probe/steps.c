/* steps [CALLS [COMMAND]]: calls `take_step`, runs a shell command, and calls it as often again. */
#include "tests/acceptance/cases/support/case.h"

TARGET void take_step(long i)
{
    sink += i;
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 10;
    for (long i = 0; i < 2 * calls; i++) {
        if (i == calls && argc > 2)
            REQUIRE(system(argv[2]) == 0); // NOLINT(cert-env33-c): the test gives the command
        take_step(i);
    }
    printf("%ld\n", sink);
    return 3;
}
