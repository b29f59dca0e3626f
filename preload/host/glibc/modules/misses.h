/* misses: explains each selector that matches nothing, once per run, and from the program that the
 * user meant.
 *
 * Every recording notes its own misses, and the analyzer shows the explanation that advice_rank
 * puts highest. A child process that matches nothing has no recording, so it creates one only if
 * its explanation is better than any so far. Only one process of a run prints to standard error:
 * the first, or a later one if the first has ended or has exec'd it.
 *
 * Only on the side stack, and with the modules' lock. */
#pragma once
#include <stdbool.h>

void misses_open(void);

/* Brings the recording's notes up to date with the modules that were planned. */
void misses_note(void);

struct misses_occasion {
    bool at_exit;
    bool has_children, has_late_modules;
};

void misses_print(struct misses_occasion occasion);

/* Gives the monitor the lines that misses_print would print; see preload/monitor/reminder.h. */
void misses_remind(struct misses_occasion occasion);

/* The child of a fork leaves the misses to its parent. This needs no lock. */
void misses_forget(void);

/* Whether `hwprof record` started the run, and says in its report what was not selected. */
bool misses_are_reported(void);
