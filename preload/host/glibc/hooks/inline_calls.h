/* inline_calls: prctl and seccomp that the host makes by a system call instruction of its own, as
 * rustix, Zig and Go do; and Go's clone, exec and exit. The planner finds those instructions; see
 * common/patch/system_calls.h. */
#pragma once
#include "preload/probe/hook.h"

/* Ends with a hook that has no symbol. */
extern const struct hook hooks_of_inline_calls[];

/* One such instruction could not be patched, so a seccomp filter may be installed unnoticed. */
void inline_calls_note_failure(const char *reason);

/* If there was such a failure, stops all system calls and clock reads. Call it after patching, once
 * off the side stack. */
void inline_calls_fail_safe(void);
