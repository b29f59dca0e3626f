/* Each level of a recursion has the only pointer to an object in a register while Boehm's collector
 * runs. With an argument, the collector is told not to search the libraries' data. */
#include "tests/acceptance/cases/support/case.h"

#include <gc.h>

enum { DEPTH = 12000 };

TARGET long descend(long depth)
{
    if (!depth) {
        GC_gcollect();
        for (int i = 0; i < 4 * DEPTH; i++)
            sink += GC_MALLOC(sizeof(long)) != NULL;
        return 0;
    }
    volatile long *object = GC_MALLOC(sizeof *object);
    *object = 1;
    long below = descend(depth - 1);
    return below + *object;
}

int main(int argc, char **argv)
{
    (void)argv;
    GC_set_no_dls(argc > 1);
    GC_INIT();
    REQUIRE(descend(DEPTH) == DEPTH);
}
