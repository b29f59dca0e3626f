/* tracer_name: the thread of hwprof that samples by ptrace, as /proc names it. It holds a thread
 * for a moment only, so the injector waits for it. */
#pragma once

#define TRACER_THREAD_NAME "hwprof-tracer"
