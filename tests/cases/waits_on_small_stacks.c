// A wait, with its stack and the name of its file, is recorded on a small alternate stack.
// funcs: interrupted
// env: HWPROF_EVENTS=waits
// expect: stat("interrupted", "sleep-ns", "total") > 0
#include "../acceptance/cases/support/case.h"
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { ROOM = 3072, GUARD = 1 << 16 };
static int file;

static void handler(int signal)
{
    (void)signal;
    REQUIRE(!poll(NULL, 0, 20) && write(file, "x", 1) == 1 && !fsync(file));
}

TARGET void interrupted(void)
{
    REQUIRE(!raise(SIGUSR1));
}

int main(void)
{
    file = open("data", O_WRONLY | O_CREAT, 0600);
    handler(0); /* the loader's lazy binding takes more stack than hwprof */
    size_t size = (getauxval(AT_MINSIGSTKSZ) ?: 5120) + ROOM;
    char *pages =
        mmap(NULL, GUARD + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, GUARD, PROT_NONE);
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = pages + GUARD, .ss_size = size}, NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
}
