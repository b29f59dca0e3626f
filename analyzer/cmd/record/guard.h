/* guard: a process that makes the changes of `record -p` to its target, and takes them back.
 *
 * It does so when its socket to hwprof closes, so also when hwprof is killed at any moment. It has
 * a session and a name of its own, so what kills hwprof's process group or every "hwprof" spares
 * it. */
#pragma once
#include "analyzer/cmd/record/running.h"

struct guard {
    pid_t pid;
    int socket;
    struct guard_news {
        bool is_window;  /* the target was measured already */
        char text[1024]; /* what is being measured, for the user */
    } news;
};

/* Whether the target is measured already. */
bool guard_finds_measured(const struct running *running);

/* Returns once the target is measured, or false once it is as it was and the user knows why. The
 * signals that stop hwprof must be blocked. */
bool guard_start(struct guard *guard, const struct running *running, uint64_t run_id);

/* Returns once the changes are taken back, or false once the user knows what stays. */
bool guard_finish(struct guard *guard, const struct running *running);
