// Functions of known length read their exact instruction counts in user space, with no system call.
// funcs: inner,outer
// env: HWPROF_EVENTS=cycles,instructions
// env: HWPROF_READ=rdpmc
// arch: aarch64
// launch: unprivileged
// expect: calls("inner") == field("inner", "measured") == 100 and calls("outer") == 50
// expect: stat("inner", "instructions", "min") == stat("inner", "instructions", "max") == 302
// expect: stat("inner", "instructions", "total") == 30200 and stat("inner", "cycles", "min") == 302
// expect: abs(stat("outer", "instructions", "min") - (2 * 302 + 6)) <= 60
// expect: 0 <= reported("reads") < 10
#include "support/counted.h"
