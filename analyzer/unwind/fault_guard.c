#include "analyzer/unwind/fault_guard.h"

#include "common/util/util.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
static struct sigaction previous_actions[NSIG];
static _Thread_local sigjmp_buf *innermost;
static _Thread_local bool is_thread_ready;

static void on_fault(int signal, siginfo_t *info, void *context)
{
    const struct sigaction *previous = &previous_actions[signal];
    if (innermost)
        siglongjmp(*innermost, 1);
    if (previous->sa_flags & SA_SIGINFO) {
        previous->sa_sigaction(signal, info, context);
        return;
    }
    sigaction(signal, previous, NULL);
    raise(signal);
}

/* With SA_NODEFER, a jump out of the handler need not restore the signal mask. */
static void catch_faults(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, &previous_actions[faults[i]]);
}

static void prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_faults);
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaddset(&signals, faults[i]);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    is_thread_ready = true;
}

bool fault_guard_run(void (*work)(void *context), void *context)
{
    if (!is_thread_ready)
        prepare_thread();
    sigjmp_buf here, *outer = innermost;
    if (sigsetjmp(here, 0)) {
        innermost = outer;
        is_thread_ready = false; /* another handler may have passed the signal on, and blocked it */
        return false;
    }
    innermost = &here;
    work(context);
    innermost = outer;
    return true;
}
