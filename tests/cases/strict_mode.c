// In seccomp's strict mode even reading the clock kills. Calls are still counted.
// funcs: confine,work
// arch: x86_64
// expect: calls("work") == 20 and field("work", "measured") == 10
#include "../acceptance/cases/support/case.h"
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

TARGET void work(void)
{
    sink += 9;
}
TARGET void confine(void)
{
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}

int main(void)
{
    for (int i = 0; i < 20; i++) {
        if (i == 10 && !prctl(PR_GET_SECCOMP)) /* under a container's filter it cannot be had */
            confine();
        else if (i == 10)
            prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
        work();
    }
    syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}
