/* go_heap: reads one Go process's own memory profile from outside, and switches it on where the
 * linker has switched it off. The process is never stopped. See go_heap_layout.h.
 *
 * The runtime samples a block for every so many bytes, and counts it as freed when a collection
 * sweeps it. So the live figures are those that Go's own heap profile would give at that moment. */
#pragma once
#include "analyzer/recording/snapshot.h"

struct go_heap;

/* Returns -ENOENT for a process that runs no Go program, and -ESRCH for one that is gone. */
int go_heap_open(struct go_heap **result, int pid, struct error *err);

/* Switches the profile off again if it was off. That also happens if hwprof is killed. */
void go_heap_close(struct go_heap *heap);

/* Brings the figures up to date. Returns false, and keeps them, once the process has ended or has
 * executed another program. */
bool go_heap_read(struct go_heap *heap);

/* Counts allocations and the peak from the last reading on. */
void go_heap_begin_now(struct go_heap *heap);

/* Whether the profile was off until go_heap_open, so that it has nothing to show yet. */
bool go_heap_was_off(const struct go_heap *heap);

/* The last reading, in a snapshot that has no other figures. The caller releases it. */
struct snapshot *go_heap_snapshot(const struct go_heap *heap, enum process_state state);
