/* frame_chain: the return addresses that a stopped thread's frame pointers lead to, as in perf's
 * call chain. They lead from the stack of Go's runtime to a goroutine's, which soon changes. */
#pragma once
#include "analyzer/sample/tracer.h"

/* Sets `chain` and `chain_depth` from the sample's registers and stack, and from the thread. */
void frame_chain_read(struct traced_sample *sample, pid_t tid);
