// With signed return addresses, calls return, exceptions pass and backtraces go on as they did.
// funcs: outer,passes_on,thrower,depth
// arch: aarch64
// build: -O2 -mbranch-protection=standard
// build: -O2 -mbranch-protection=pac-ret+leaf+b-key
// expect: all(calls(f) == 10 for f in "outer passes_on thrower depth".split())
// expect: field("thrower", "unwound") == field("passes_on", "unwound") == 5
// expect: field("outer", "unwound") == 0 and field("outer", "measured") == 10
#include "../acceptance/cases/support/case.h"

#include <algorithm>
#include <execinfo.h>

static void *outermost;

/* Whether a backtrace from here ends where main's does. */
TARGET bool depth()
{
    void *frames[32];
    int count = backtrace(frames, 32);
    return std::count(frames, frames + count, outermost) == 1;
}

TARGET long thrower(long i)
{
    REQUIRE(depth());
    if (i & 1)
        throw long{i};
    return i;
}

TARGET long passes_on(long i)
{
    sink = getpid();
    return thrower(i);
}

TARGET long outer(long i)
{
    try {
        return passes_on(i) + 1;
    } catch (long thrown) {
        return -thrown;
    }
}

int main()
{
    void *frames[32];
    outermost = frames[backtrace(frames, 32) - 1];
    for (long i = 0; i < 10; i++)
        REQUIRE(outer(i) == (i & 1 ? -i : i + 1));
    puts("done");
}
