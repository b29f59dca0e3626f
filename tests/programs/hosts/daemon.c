/* As root: forks twice, enters the jail that it is given, and gives up its ids while it keeps one
 * capability, just after a thread has ended. */
#include "tests/acceptance/cases/support/case.h"

#include <linux/capability.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { NOBODY = 65534 };

TARGET void *serve(void *unused)
{
    sink++;
    return unused;
}

static void run_thread(void)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, serve, NULL) && !pthread_join(thread, NULL));
    usleep(10000); /* the kernel counts it a little longer */
}

static void fork_and_wait(void)
{
    int status;
    if (fork())
        exit(wait(&status) < 0 || status);
}

int main(int argc, char **argv)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct rights[2] = {
        {.effective = 1 << CAP_SETGID, .permitted = 1 << CAP_SETGID}};
    fork_and_wait();
    REQUIRE(setsid() > 0);
    fork_and_wait();
    closefrom(3);
    run_thread();
    REQUIRE(argc < 2 || !chroot(argv[1]));
    REQUIRE(!chdir("/") && !prctl(PR_SET_KEEPCAPS, 1) && !setuid(NOBODY));
    REQUIRE(!syscall(SYS_capset, &header, rights) && !setgid(NOBODY));
    run_thread();
    puts("served");
}
