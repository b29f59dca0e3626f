/* tracer: takes samples by ptrace, where perf events are denied.
 *
 * A thread of its own wakes at the sampling rate, stops the listed threads that can run, copies
 * their registers and stacks, and lets them go. It never stops a blocked thread, and never waits
 * for the rest of hwprof while one is stopped. */
#pragma once
#include "analyzer/sample/arch/registers.h"

enum { TRACER_STACK_BYTES = 32768 };

struct traced_sample {
    struct task_id id;
    int refusal; /* an errno if the thread may not be traced; nothing below is then set */
    struct task_stat stat;
    uint64_t stopped_ns;
    uint64_t span_ns; /* from the thread's last check to this stop */
    uint64_t ran_ns,
        unqueued_ns;     /* the most of that on a CPU, and the least not in the run queue */
    bool was_queued;     /* it was waiting for a CPU, and not running on one */
    int32_t system_call; /* that it was returning from, or -1 */
    struct user_regs_struct registers;
    size_t stack_size;
    uint64_t stack[TRACER_STACK_BYTES / sizeof(uint64_t)];
};

struct tracer;

/* The caller has all signals blocked. Returns NULL, with errno set, on failure. */
struct tracer *tracer_start(uint64_t period_ns);

/* Replaces the list of threads, with an array that the tracer frees. */
void tracer_set_threads(struct tracer *tracer, struct task_id *ids, size_t count);

/* Passes on the queued samples. Returns how many were dropped because the queue was full. */
uint64_t tracer_drain(struct tracer *tracer,
                      void (*take)(void *context, const struct traced_sample *sample),
                      void *context);

/* Holding returns once no thread is traced, or after a second if one does not stop. */
void tracer_hold(struct tracer *tracer, bool is_held);

/* See sampler_guard_suspension. */
void tracer_guard_suspension(void);

void tracer_stop(struct tracer *tracer);
