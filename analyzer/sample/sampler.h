/* sampler: samples the stacks of a process and its descendants, on and off the CPU, into a set.
 *
 * It needs nothing in those processes, and works in a thread of its own, which takes no signal.
 * Any thread may call these functions. Several samplers may watch one process. */
#pragma once
#include "analyzer/recording/member.h"
#include "analyzer/recording/sample_set.h"

enum { SAMPLER_DEFAULT_HZ = 999, SAMPLER_MAX_HZ = 20000 };

struct sampler;

struct sampler_options {
    uint32_t hz;       /* 0 for the default */
    const char *event; /* as -e names it; NULL for time */
    struct target_filter filter;
    /* The process is a child of the caller's that is waiting to execute a command, and is sampled
     * from then on. The caller still reaps it. */
    bool awaits_exec;
    bool on_cpu_only; /* leaves waits and the run queue out */
};

/* Call it once before sampling commands, while hwprof has one thread and no child. Under Yama it
 * may return in a new process, for the reason that tracer_parent.h gives. */
void sampler_prepare_command(void);

/* Returns once the tree is being sampled. The error says what would permit it. */
int sampler_start(struct sampler **result, int pid, const struct sampler_options *options,
                  struct error *err);

/* The set as it is now, with every counted location named and `duration_ns` up to date. Samples
 * queue up until sampler_unlock, so keep it for milliseconds only. */
const struct sample_set *sampler_lock(struct sampler *sampler);
void sampler_unlock(struct sampler *sampler);

/* Adds a sentence to the set's warnings. */
void sampler_warn(struct sampler *sampler, const char *sentence);

/* While it is held, the sampler traces no thread, so that the injector can. Time still adds up. */
void sampler_hold(struct sampler *sampler, bool is_held);

/* Has Ctrl-Z wait until no sampler holds a thread stopped, which would stay so for as long as
 * hwprof does. Call it after whatever else handles SIGTSTP is set up: that handler still runs. */
void sampler_guard_suspension(void);

/* The oldest process of the tree that still runs, or 0 once all have ended. */
int sampler_oldest_process(struct sampler *sampler);

/* Counts the time so far. Without perf, call it before reaping the root, as that alone has the time
 * of the children that ended unseen. */
void sampler_catch_up(struct sampler *sampler);

/* Ends the sampling at once, while sampler_stop may go on to read DWARF for seconds. */
void sampler_end(struct sampler *sampler);

/* Ends the sampling and frees the sampler. The caller frees the set, in which every location is
 * named. `set` may be NULL. */
void sampler_stop(struct sampler *sampler, struct sample_set *set);
