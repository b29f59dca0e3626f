/* tracer_name: what samples by ptrace for hwprof, as /proc names it. It holds a thread for a moment
 * only, so the injector waits for it. `pkill -9 hwprof` must not match, as it has stops to mend. */
#pragma once

#define TRACER_THREAD_NAME "hwp-tracer"
