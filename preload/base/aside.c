#include "preload/base/aside.h"

#include "preload/arch/arch.h"
#include "preload/base/memory.h"
#include "preload/base/sys.h"
#include "preload/base/tls.h"

#include <pthread.h>
#include <signal.h>

struct errand {
    void (*work)(void *);
    void *context;
};

static void run(void *context)
{
    const struct errand *errand = context;
    int host_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    errand->work(errand->context);
    pthread_setcancelstate(cancel_state, NULL);
    errno = host_errno;
}

void aside_run_on(void *stack_end, void (*work)(void *), void *context)
{
    /* glibc's signal for setuid stays open: its sender waits for every thread, under a lock. */
    enum { SIGNAL_SETXID = 33 };
    uint64_t blocked = ~(1ULL << (SIGNAL_SETXID - 1)), host_mask;
    bool masked = !sys(rt_sigprocmask, SIG_BLOCK, (long)&blocked, (long)&host_mask, sizeof blocked);
    tls.aside++;
    tls_publish();
    arch_call_aside(run, &(struct errand){work, context}, stack_end);
    tls.aside--;
    tls_publish();
    if (masked)
        sys(rt_sigprocmask, SIG_SETMASK, (long)&host_mask, 0, sizeof host_mask);
}

bool aside_run(void (*work)(void *), void *context)
{
    char *stack = memory_map(ASIDE_STACK_BYTES);
    if (!stack)
        return false;
    aside_run_on(stack + ASIDE_STACK_BYTES, work, context);
    memory_unmap(stack, ASIDE_STACK_BYTES);
    return true;
}
