// Recursion takes no more of the host's stack than it does bare, and is summed once at any depth.
// funcs: descend,ascend,measure
// expect: calls("descend") == calls("ascend") == 200000 and field("descend", "open") == 0
// expect: stat("descend", "time-ns", "total") <= stat("measure", "time-ns", "total")
// expect: 260000 < field("descend", "measured") + field("ascend", "measured") < 270000
#include "../acceptance/cases/support/case.h"
#include <pthread.h>
#include <sys/resource.h>

long descend(long depth);
static char *deepest;

TARGET long ascend(long depth)
{
    deepest = __builtin_frame_address(0);
    long below = depth > 1 ? descend(depth - 1) : 0;
    sink = below;
    return below + 1;
}
TARGET long descend(long depth)
{
    long below = ascend(depth);
    sink = below;
    return below + 1;
}
TARGET void *measure(void *unused)
{
    long depth = descend(200000);
    printf("%ld %td\n", depth, (char *)__builtin_frame_address(0) - deepest);
    return unused;
}

int main(void)
{
    /* Each return is the slowest call yet. Reading the ring again for each takes minutes. */
    REQUIRE(setrlimit(RLIMIT_CPU, &(struct rlimit){30, 30}) == 0);
    pthread_t thread;
    pthread_attr_t large;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, 64 << 20);
    REQUIRE(pthread_create(&thread, &large, measure, NULL) == 0);
    pthread_join(thread, NULL);
}
