/* Has libseccomp kill, in every thread, for all system calls but those named, then loads a library.
 */
#include "tests/acceptance/cases/support/case.h"

#include <dlfcn.h>
#include <pthread.h>
#include <seccomp.h>

TARGET void *idle(void *unused)
{
    for (;;)
        usleep(1000);
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(!pthread_create(&(pthread_t){0}, NULL, idle, NULL));
    usleep(100000);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    REQUIRE(!seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1));
    for (int i = 1; i < argc; i++)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(argv[i]), 0);
    REQUIRE(!seccomp_load(filter));
    void *library = dlopen("libm.so.6", RTLD_NOW);
    REQUIRE(library);
    double (*root)(double) = (double (*)(double))dlsym(library, "cbrt");
    printf("%g\n", root(27));
}
