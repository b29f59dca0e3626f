// With :u, root's counts leave out the kernel, and every call is exact.
// funcs: inner,outer
// env: HWPROF_EVENTS=cycles:u,instructions:u
// env: HWPROF_READ=rdpmc
// arch: aarch64
// expect: calls("inner") == field("inner", "measured") == 100 and calls("outer") == 50
// expect: stat("inner", "instructions:u", "min") == stat("inner", "instructions:u", "max") == 302
// expect: stat("inner", "instructions:u", "total") == 30200
// expect: stat("inner", "cycles:u", "min") == 302
// expect: abs(stat("outer", "instructions:u", "min") - (2 * 302 + 6)) <= 60
// expect: 0 <= reported("reads") < 10
#include "support/counted.h"
