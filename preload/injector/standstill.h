/* standstill: a process whose threads are all stopped, and none in hwprof's code or an unwinder.
 *
 * A thread that is in the probe is let run for a moment, again and again, until it is outside.
 * Single-stepping would be surer, but would kill the host if the injector were killed meanwhile. */
#pragma once
#include "preload/injector/stack.h"
#include "preload/injector/stop.h"

struct standstill {
    struct stack_reader reader;
    struct stop stop;
    struct stack *stacks; /* one for each of the stop's threads */
    size_t stack_count;
    bool needs_rest; /* the work sets it if a waiting thread is in its way */
    bool insists;    /* it has taken long, so a doubt that can only cost a figure is set aside */
};

/* Does its work while the process stands still. With -EAGAIN, it is called again at another. */
typedef int standstill_work(struct standstill *standstill, void *context, struct error *err);

/* `added` are the functions whose open calls are wanted, sorted by address. */
int standstill_run(const struct core *core, const struct agent_function *added, size_t added_count,
                   standstill_work *work, void *context, struct error *err);

/* One of the stopped threads, preferably one that waits. */
struct tracee *standstill_any_thread(const struct standstill *standstill);
