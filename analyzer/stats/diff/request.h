/* request: what the user asks of a comparison. */
#pragma once
#include "analyzer/recording/member.h"

#include <stdbool.h>
#include <stddef.h>

/* Which figure stands for a function's event in one run. */
enum statistic {
    STATISTIC_AUTO,  /* the mean; for times, the median where the mean is too noisy to tell */
    STATISTIC_MEAN,  /* total over calls */
    STATISTIC_SELF,  /* self over calls */
    STATISTIC_TOTAL, /* for when the number of calls is part of the change */
    STATISTIC_MEDIAN,
    STATISTIC_P99,
};

extern const char *const statistic_names[]; /* ends with NULL */

/* --fail-above EVENT=PCT% */
struct gate {
    char *event;
    double fraction;
    bool names_no_event; /* so `event` is the default, which samples lack */
};

struct diff_request {
    enum statistic statistic;
    double significance;
    bool json, show_all;
    bool samples;          /* compare the stack samples, also where functions were measured */
    const char *functions; /* selectors, or NULL for all */
    const char *threads;
    struct target_filter processes;
    char **events; /* none is all */
    size_t event_count;
    struct gate *gates;
    size_t gate_count;
};
