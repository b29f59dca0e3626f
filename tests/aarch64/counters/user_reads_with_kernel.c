// Root's counts take in the kernel, so a call that a timer tick falls into has the tick's
// instructions too. The run is far shorter than a tick's period, and the other calls are exact.
// funcs: inner,outer
// env: HWPROF_EVENTS=cycles,instructions
// env: HWPROF_READ=rdpmc
// arch: aarch64
// expect: calls("inner") == field("inner", "measured") == 100 and calls("outer") == 50
// expect: stat("inner", "instructions", "min") == stat("inner", "instructions", "p95") == 302
// expect: stat("inner", "cycles", "min") == 302
// expect: abs(stat("outer", "instructions", "min") - (2 * 302 + 6)) <= 60
// expect: 0 <= reported("reads") < 10
#include "support/counted.h"
