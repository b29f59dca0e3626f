/* events: from the names in HWPROF_EVENTS to what has to be counted. */
#pragma once
#include "hwp_format.h"

#include <stdbool.h>
#include <stddef.h>

#define EVENTS_DEFAULT "context-switches,cycles,cache-misses,branch-misses,instructions,cpu-time-ns"

struct event_spec {
    char name[128]; /* as reports show it: perf's main name in lower case, with its modifier */
    enum hwp_source source;
    unsigned detail; /* as in hwp_event */
    /* For HWP_SOURCE_PERF, as in perf_event_attr. */
    uint32_t type;
    uint64_t config, config1, config2;
    bool user_only, kernel_only; /* :u and :k; with neither, whatever may be counted */
    /* When not empty, the name cannot be counted here (it is unknown, say), and these say why and
     * what to try. */
    char reason[256], remedy[256];
};

struct event_list {
    size_t count;
    struct event_spec specs[HWP_MAX_EVENTS]; /* time-ns first, then the user's order, none twice */
};

/* NULL or blank text gives the default list. Each unknown name, and a list that is too long, is
 * passed to `complain`. Returns how many complaints there were. */
int events_parse(struct event_list *list, const char *text,
                 void (*complain)(void *context, const char *text), void *context);
