// With all of libc measured, every way to start a process works, and leaves the parent measuring.
// funcs: *@libc.so.6,work
// expect: calls("work") == 1 + 2 + 4 + 8 + 16 + 32 and field("work", "measured") >= 1 + 2 + 4 + 32
#define _GNU_SOURCE
#include "../acceptance/cases/support/case.h"
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

TARGET void work(void)
{
    sink += 7;
}

static int repeat(void *count)
{
    for (long i = 0; i < (long)count; i++)
        work();
    return 3;
}

static void print_status(void)
{
    int status;
    wait(&status);
    printf("%d\n", status);
    fflush(stdout);
}

int main(void)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    pid_t child;
    repeat((void *)1);
    printf("%d\n", system("exit 5")); // NOLINT(cert-env33-c): it is what is tested
    REQUIRE(posix_spawnp(&child, "no-such-program", NULL, NULL, (char *[]){"x", NULL}, environ));
    fflush(stdout);
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        _exit(repeat((void *)2));
    print_status();
    if (!_Fork())
        _exit(repeat((void *)4));
    print_status();
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): likewise
    if (!vfork())
        _exit(repeat((void *)8));
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    print_status();
    clone(repeat, stack + sizeof stack, SIGCHLD, (void *)16);
    print_status();
    REQUIRE(execlp("no-such-program", "x", NULL) < 0);
    repeat((void *)32);
}
