/* tracer: takes samples by ptrace, where perf events are denied.
 *
 * A process of its own wakes at the sampling rate, stops the listed threads that can run, copies
 * their registers and stacks, and lets them go. It never stops a blocked thread, and never waits
 * for the rest of hwprof while one is stopped. It ends when hwprof does, however that ends, but
 * only once it has mended every stop. Where only hwprof itself may trace, it is a thread: see
 * tracer_parent.h. */
#pragma once
#include "analyzer/sample/arch/registers.h"

enum { TRACER_STACK_BYTES = 32768, TRACER_CHAIN_DEPTH = 256 };

struct traced_sample {
    struct task_id id;
    int refusal; /* an errno if tracing has been refused for long; nothing below is then set */
    struct task_stat stat;
    uint64_t stopped_ns;
    uint64_t span_ns; /* from the thread's last check to this stop */
    uint64_t ran_ns,
        unqueued_ns;    /* the most of that on a CPU, and the least not in the run queue */
    uint64_t woken_ns;  /* in the run queue after waits, from its last stop to the interrupt */
    uint64_t queued_ns; /* in the run queue when the interrupt came */
    uint64_t wake_ups, preemptions; /* since its last stop */
    bool has_slept;                 /* since its last stop */
    bool was_queued;                /* it was waiting for a CPU, and not running on one */
    int32_t system_call;            /* that it was returning from, or -1 */
    struct user_regs_struct registers;
    size_t stack_size, chain_depth;
    uint64_t chain[TRACER_CHAIN_DEPTH]; /* see frame_chain.h */
    uint64_t stack[TRACER_STACK_BYTES / sizeof(uint64_t)];
};

struct tracer;

/* See sampler_prepare_command. */
void tracer_prepare_command(void);

/* A child of hwprof's may trace the threads if it may trace `example`. The caller has all signals
 * blocked. Returns NULL, with errno set, on failure. */
struct tracer *tracer_start(uint64_t period_ns, pid_t example);

/* The tracing process, or 0. */
pid_t tracer_process(const struct tracer *tracer);

/* Replaces the list of threads. Returns false if the tracer has yet to take the last one. */
bool tracer_set_threads(struct tracer *tracer, const struct task_id *ids, size_t count);

/* The time in which the queue fills to a quarter, at most. */
uint64_t tracer_patience_ns(const struct tracer *tracer);

/* Passes on the queued samples. Returns how many were dropped because the queue was full. */
uint64_t tracer_drain(struct tracer *tracer,
                      void (*take)(void *context, const struct traced_sample *sample),
                      void *context);

/* Holding returns once no thread is traced, or after a second if one does not stop. A transfer that
 * is being finished ends short, as it would by the injector's own stop. */
void tracer_hold(struct tracer *tracer, bool is_held);

/* See sampler_guard_suspension. */
void tracer_guard_suspension(void);

/* Takes no more samples. The queue can still be drained. */
void tracer_end(struct tracer *tracer);

void tracer_stop(struct tracer *tracer);
