// The first measured call of a thread, which sets everything up, fits a small alternate stack, and
// leaves errno and a result on the x87 stack alone.
// funcs: scale
// env: HWPROF_STACKS=all
// expect: field("scale", "measured") == 1
#include "../acceptance/cases/support/case.h"
#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { ROOM = 3072, GUARD = 1 << 16 };
static volatile long double result;
static volatile int errno_after;

TARGET long double scale(long double x)
{
    errno = EXDEV;
    return x * 1.25L;
}

static void handler(int signal)
{
    result = scale(signal);
    errno_after = errno;
}

int main(void)
{
    size_t size = (getauxval(AT_MINSIGSTKSZ) ?: 5120) + ROOM;
    char *pages =
        mmap(NULL, GUARD + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, GUARD, PROT_NONE);
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = pages + GUARD, .ss_size = size}, NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    errno = 0;
    raise(SIGUSR1);
    printf("%.2Lf %d\n", result, errno_after);
}
