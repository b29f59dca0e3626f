/* scope: the part of a profile that an export covers, from options that have been checked.
 *
 * A "metric" is an event's index, or profile.event_count for the number of calls. In an export
 * of a stack table, it is the index of a measure. */
#pragma once
#include "analyzer/output/export/export.h"
#include "analyzer/output/export/stack_table.h"

enum { SCOPE_MOST_TABLES = 2 };

struct scope {
    const struct profile *profile;
    const struct export_options *options;
    size_t metric;           /* the one that was asked for */
    uint64_t from_ns, to_ns; /* as records_open takes them */
    bool *has_node;          /* by node index */
    bool *has_function;      /* by function index: whether it has any such node */
    /* By function index. Viewers add up what has the same name, so namesakes get their address. */
    char **names;
    struct stack_table tables[SCOPE_MOST_TABLES]; /* samples first, if there are any */
    size_t table_count;
    const struct stack_table *table; /* the one that was asked for; NULL for measured functions */
};

/* The scope is to be closed also on failure. */
int scope_open(struct scope *scope, const struct profile *profile,
               const struct export_options *options, struct error *err);
void scope_close(struct scope *scope);

#define AUTO_SCOPE __attribute__((cleanup(scope_close)))

/* The event behind a metric; "calls" is described as one. */
const struct profile_event *metric_event(const struct profile *profile, size_t metric);

/* The name of the first process's program, without its folder, or "". */
const char *scope_program(const struct scope *scope);

/* The name and the unit of the metric that was asked for. */
struct profile_event scope_event(const struct scope *scope);

/* For formats that cannot say "not counted": a sentence on the functions that lack `metric`, or
 * NULL when none does. The caller frees it. */
char *scope_uncounted(const struct scope *scope, size_t metric);

/* Passes that sentence, for the metric that was asked for, to options.warn. */
void scope_warn_uncounted(const struct scope *scope);

/* Ends every export: flushes `out`, and fails if any write to it did. */
int export_flush(FILE *out, struct error *err);
