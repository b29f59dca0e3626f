/* waits: looks where threads are blocked, without waking them.
 *
 * /proc gives a blocked thread's system call, stack pointer and pc, and its stack is read from
 * outside. A thread that has not run since is still there, and is looked at ever less often. */
#pragma once
#include "analyzer/sample/tasks.h"

enum { WAITS_LOOK_NS = 4000000 }; /* between looks at a busy thread, on average */

/* A busy thread has moved between two recent looks. The others are idle or new, and may be many. */
enum waits_choice { WAITS_DUE_AND_BUSY, WAITS_DUE_AND_OTHER, WAITS_DUE, WAITS_ALL };

/* Looks at the chosen threads. Ends those that are gone, unless perf will. */
void waits_look(struct tasks *tasks, enum waits_choice choice);

bool waits_has_blocked_in(const struct thread *thread, int32_t system_call);
