/* regions MODE: uses hwprof.h. It is C and C++ at once. */
#include "hwprof.h"
#include "tests/acceptance/cases/support/case.h"

#include <dlfcn.h>
#include <string.h>

TARGET void leaf(void)
{
    usleep(1000);
    sink = sink + 1;
}

static void nest(void)
{
    for (int i = 0; i < 5; i++) {
        char name[32];
        HWPROF_SCOPE("request");
        snprintf(name, sizeof name, "<phase %d>", i % 2);
        hwprof_begin(name);
        leaf();
        hwprof_end(name);
        if (i == 3)
            continue;
        HWPROF_SCOPE("reply");
    }
    hwprof_begin("never ends");
}

static void misuse(void)
{
    char too_long[300];
    memset(too_long, 'x', sizeof too_long - 1);
    too_long[sizeof too_long - 1] = '\0';
    hwprof_end("never began");
    hwprof_begin(NULL);
    hwprof_begin(too_long);
    hwprof_end(too_long);
    hwprof_begin("first");
    hwprof_begin("second");
    hwprof_end("first");
    leaf();
    hwprof_end("second");
}

static void control(void)
{
    HWPROF_SCOPE("whole");
    usleep(200000);
    leaf();
    hwprof_reset();
    leaf();
    leaf();
    hwprof_stop();
    usleep(200000);
    leaf();
    hwprof_start();
    leaf();
}

static void read_twice(void)
{
    struct hwprof_counter before[HWPROF_MAX_COUNTERS], after[HWPROF_MAX_COUNTERS];
    size_t count = hwprof_read(before, HWPROF_MAX_COUNTERS);
    usleep(20000);
    REQUIRE(hwprof_read(after, HWPROF_MAX_COUNTERS) == count);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "%s=%llu\n", after[i].name,
                (unsigned long long)(after[i].value - before[i].value));
    REQUIRE(hwprof_read(after, 1) <= 1);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (!strcmp(argv[1], "nest"))
        nest();
    else if (!strcmp(argv[1], "misuse"))
        misuse();
    else if (!strcmp(argv[1], "control"))
        control();
    else
        read_twice();
    puts(dlerror() ? "an error is left over" : "done");
}
