/* heap_run: what `record --heap` does around one run. The library samples the allocator's heap by
 * itself. This reads the heaps of Go processes, and stores the names of both in the recordings. */
#pragma once
#include "analyzer/target/go_heaps.h"

/* Before the run. `pid` is 0 for a command that hwprof is about to start. */
struct go_heaps *heap_run_begin(int pid, struct target_filter filter);

/* After it, with its `recordings`. A Go process that has no finished recording gets a file by
 * `pattern`, whose path is appended to `more`. It frees `heaps`, and warns of a failure. */
void heap_run_end(struct go_heaps *heaps, const struct paths *recordings, const char *pattern,
                  uint64_t run_id, struct paths *more);
