/* events: from the names in HWPROF_EVENTS to what has to be counted.
 *
 * Users type perf's event names, and which of them exist depends on the CPU and the kernel.
 * events.c splits the list and takes off each name's modifiers. generic.c knows the names that are
 * the same on every machine, kernel.c looks up tracepoints and PMU terms in tracefs and sysfs, and
 * model.c asks libpfm4 for this CPU's own events. The result is plain data; no counter is opened
 * here.
 *
 * A name that cannot be counted does not fail the list: its entry has the reason and a remedy, so
 * that a report can show the event as not counted. */
#pragma once
#include "hwprof/format_waits.h"

#include <stdbool.h>
#include <stddef.h>

#define EVENTS_DEFAULT "context-switches,cycles,cache-misses,branch-misses,instructions,cpu-time-ns"

enum { EVENT_NAME_MAX = 128 };

struct event_spec {
    char name[EVENT_NAME_MAX]; /* as in reports: perf's main name, with its modifier */
    enum hwp_source source;
    unsigned detail; /* as in hwp_event */
    /* For HWP_SOURCE_PERF, as in perf_event_attr. */
    uint64_t config, config1, config2;
    uint32_t type;
    /* :u and :k. What only happens in the kernel (a migration, a tracepoint) is kernel_only too, as
     * it would otherwise open in user mode and stay 0. */
    bool user_only, kernel_only; /* with neither, whatever may be counted */
    /* When not empty, the name cannot be counted here (it is unknown, say), and these say why and
     * what to try. */
    char reason[256], remedy[256];
};

struct event_list {
    size_t count;
    struct event_spec specs[HWP_MAX_EVENTS]; /* time-ns first, then the user's order, none twice */
};

/* NULL or blank text gives the default list. Each unknown name, and a list that is too long, is
 * reported through `warn`. Returns the number of warnings. */
int events_parse(struct event_list *list, const char *text,
                 void (*warn)(void *context, const char *text), void *context);

/* The name that reports give to an event that the user typed: "CS" is "context-switches". Returns
 * false, and the name in lower case, if it is not a generic or raw event. */
bool events_canonical_name(const char *typed_name, char name[EVENT_NAME_MAX]);
