/* Makes calls before and after a command. */
#include "tests/acceptance/cases/support/case.h"

TARGET void step(void)
{
    sink++;
}

int main(int argc, char **argv)
{
    unsetenv("LD_PRELOAD");
    for (int i = 0; i < 1000; i++)
        step();
    REQUIRE(argc > 1 && system(argv[1]) >= 0); // NOLINT(cert-env33-c)
    for (int i = 0; i < 3; i++)
        step();
    puts("done");
}
