/* clerk: a thread with a table of descriptors of its own, which opens files for another thread.
 *
 * A file that a background thread opens takes the lowest free number for a moment. The host may
 * count on getting that number, or close it and have its own next file read and closed instead. */
#pragma once

struct clerk;

/* Before the first is hired: finds out whether an inherited seccomp filter would kill for it. */
void clerk_try(void);

/* Only aside. Returns NULL when no thread can be started. */
struct clerk *clerk_hire(void);

/* Makes it the calling thread's, and waits until it is at work. Both take NULL. Once dismissed, it
 * is gone: it must never be the last thread, whose descriptors the host's exit handlers get. */
void clerk_employ(struct clerk *clerk);
void clerk_dismiss(struct clerk *clerk);

/* Has the calling thread's clerk do the work, and waits. A thread that has none does it itself. */
void clerk_run(void (*work)(void *), void *context);

/* How many are at work. Safe in the probe. */
unsigned clerk_count(void);

/* In the child of a fork. */
void clerk_forget(void);
