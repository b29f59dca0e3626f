// Root's counts take in the kernel. By read(), a typical call is then close, and is marked as
// noisy.
// funcs: inner,outer
// env: HWPROF_EVENTS=cycles,instructions
// env: HWPROF_READ=read
// arch: aarch64
// expect: abs(stat("inner", "instructions", "p50") - 302) <= 30
// expect: stat("inner", "instructions", "within_noise")
#include "support/counted.h"
