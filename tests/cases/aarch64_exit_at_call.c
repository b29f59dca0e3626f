// A thread that is unwound from a signal handler, just at the probe's call of the function, ends.
// arch: aarch64
// funcs: step
// expect: calls("step") > 0 and field("step", "open") == 0
#include "../acceptance/cases/support/case.h"
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/time.h>
#include <ucontext.h>

#define BLR_X16 0xd63f0200U
static sigset_t alarms;
static int cleaned;

TARGET void step(void)
{
    sink++;
}

static void exit_at_call(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (*(const uint32_t *)machine->pc == BLR_X16)
        pthread_exit(NULL);
}

static void clean(void *unused)
{
    (void)unused;
    cleaned++;
}

static void *work(void *unused)
{
    pthread_cleanup_push(clean, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    while (getenv("HWPROF_FUNCS")) /* a bare run has no such call */
        for (int i = 0; i < 1000; i++)
            step();
    pthread_cleanup_pop(1);
    return unused;
}

int main(void)
{
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = exit_at_call, .sa_flags = SA_SIGINFO},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
    REQUIRE(cleaned == 1);
}
