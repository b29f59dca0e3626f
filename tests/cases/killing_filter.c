// A seccomp filter that comes later kills for all but a few system calls, in every thread.
// funcs: serve,first_seen_later
// build: -O2
// build: -O2 -DTHREADED
// expect: calls("serve") == 100000 and calls("first_seen_later") == 1
#define _GNU_SOURCE
#include "../acceptance/cases/support/case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

TARGET void serve(long i)
{
    if (i % 10000 == 0)
        usleep(30000);
    sink += i;
}
TARGET void first_seen_later(void)
{
    sink *= 3;
}

static _Atomic int is_idle;

__attribute__((unused)) static void *idle(void *unused)
{
    is_idle = 1;
    for (;;)
        sleep(100);
    return unused;
}

int main(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(write),
        ALLOW(clock_nanosleep), ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
#ifdef THREADED
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    do
        usleep(100000);
    while (!is_idle); /* the filter would kill for the system calls that start a thread */
#endif
    serve(0);
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 1) < 0); /* a bad pointer */
    REQUIRE(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
    for (long i = 1; i < 100000; i++)
        serve(i);
    first_seen_later();
    return write(STDOUT_FILENO, "done\n", 5) != 5;
}
