#include "preload/base/tls.h"

#include "preload/probe/thread.h"

static struct thread closed_thread = {.state = THREAD_CLOSED};

/* All threads may count these down, and none raises them. */
static struct hwp_pass spent_passes[TLS_PASS_SLOTS_MAX];

__thread struct tls tls = {.common = &closed_thread, .passes = spent_passes};

void tls_publish(void)
{
    signal_fence();
    bool usual = tls.thread && !tls.aside && !tls.loan && !tls.unwinding.exception;
    tls.common = usual ? tls.thread : &closed_thread;
    tls.common_tallies = tls.aside ? NULL : tls.tallies;
    tls.passes = usual && tls.own_passes ? tls.own_passes : spent_passes;
    signal_fence();
}
