/* perf_records: applies the records of perf_rings.h to the tasks. */
#pragma once
#include "analyzer/sample/perf_rings.h"
#include "analyzer/sample/tasks.h"

/* For tasks_warn. */
#define PERF_REFUSED_PROCESS                                                                       \
    "runs with other privileges, so its time has no stacks; run hwprof with sudo to see them"

/* Drains the rings. Returns whether the kernel has dropped records, after which the tree has to be
 * searched. */
bool perf_records_take(struct perf_rings *rings, struct tasks *tasks);
