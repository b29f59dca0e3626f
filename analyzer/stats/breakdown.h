/* breakdown: what a part of the samples consists of: a function's hot lines, its callers and its
 * callees, the inside of a measured function's self time, and the places where threads wait. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/profile/samples.h"

enum { BREAKDOWN_CALLERS = 4 };

/* What the stacks of one part have in common. Fields that play no role are NULL or 0. */
struct part_key {
    const struct sampled_function *functions[BREAKDOWN_CALLERS]; /* innermost first */
    const char *text;                                            /* a wait, or a file */
    uint32_t line;
    bool in_kernel; /* on behalf of the function */
};

struct part {
    struct part_key key;
    struct sampled_amount amounts[SAMPLED_MEASURE_COUNT];
    const char *thread_name; /* that all of its stacks have, or NULL */
};

/* The caller frees `parts`, which are by falling amount. None has 0 of the measure. */
struct breakdown {
    struct part *parts;
    size_t count;
    struct sampled_amount whole[SAMPLED_MEASURE_COUNT];
};

/* The lines of a function, with what is called from each. */
struct breakdown breakdown_lines(const struct samples *samples,
                                 const struct sampled_function *function,
                                 enum sampled_measure measure);

/* Of its outermost frame in each stack. At a thread's start there is no function. */
struct breakdown breakdown_callers(const struct samples *samples,
                                   const struct sampled_function *function,
                                   enum sampled_measure measure);

/* Of its innermost frame in each stack. Its own code is the part without a function. */
struct breakdown breakdown_callees(const struct samples *samples,
                                   const struct sampled_function *function,
                                   enum sampled_measure measure);

/* The samples that no other measured function was nearer to: by innermost function outside the
 * kernel on the CPU, and as in breakdown_waits off it. They are sorted by all of their time. The
 * probe is left out, as it is from measured figures. */
struct breakdown breakdown_inside(const struct samples *samples,
                                  const struct profile_function *measured);

/* By system call, and the innermost functions outside the language's runtime. The run queue is one
 * part. With `within`, which is by function index, all waits below those functions count, idle or
 * not, and no others. */
struct breakdown breakdown_waits(const struct samples *samples, bool idle, const bool *within);

/* Whether it belongs to the kernel, to hwprof or to a language's runtime or standard library. */
bool breakdown_is_runtime(const struct sampled_function *function);
