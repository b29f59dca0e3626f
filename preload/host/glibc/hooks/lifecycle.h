/* lifecycle: what libc's hooks do as a process starts another or executes a program, for a host
 * that makes those system calls itself. Safe in a hook. */
#pragma once
#include <stdint.h>

void lifecycle_before_clone(uint64_t flags);

/* The second is for an exec that has failed. */
void lifecycle_before_exec(int folder, const char *path);
void lifecycle_after_exec(void);
