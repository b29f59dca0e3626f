/* lock: guards everything that changes which functions are patched, or that asks the monitor about
 * selectors. */
#pragma once
#include <stdbool.h>

/* Returns false in a child that was forked while another thread held the lock. */
bool modules_lock(void);
void modules_unlock(void);

/* For the agent and take_off.h, which leave all in order at every step. So the child of a fork may
 * take the lock over from it. It waits until the loader is between two changes, and returns false
 * if that takes too long, or if it is not so at once and `waits` is false. */
bool modules_lock_for_agent(bool waits);

/* The loader has begun a change, or we have caught up with it. The first waits for the agent. */
void modules_lock_out_agent(void);
void modules_let_in_agent(void);

/* The id of the process in which a thread holds the lock, or 0. */
extern long modules_lock_holder;
