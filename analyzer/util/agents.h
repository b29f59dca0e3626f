/* agents: tells the brief threads that the injector starts in a host from the host's own.
 *
 * They have the name of the thread that they were cloned from, and most end before a sample falls
 * on them. So the injectors that this process and its forks run note each in a file; see struct
 * agent_note. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Call it before any thread or child is started. Without it, no thread is known as an agent. */
void agents_open(void);

/* The file, or -1. It is closed by exec. */
int agents_file(void);

/* `since_ns` is a time at which the thread existed. It tells an agent from a later thread that has
 * its id. Any thread may call it. */
bool agents_include(pid_t tid, uint64_t since_ns);
