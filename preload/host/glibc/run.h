/* run: which run this process belongs to, and what its recording is called. */
#pragma once
#include "common/control/run_variable.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct run {
    uint64_t id;
    bool is_attached; /* the core came into it, or into an ancestor, while it was running */
    bool is_first;    /* in the run's first process, and not in its forks */
    struct run_monitor monitor;
    uint32_t log; /* see log_start */
    char pattern[PATH_MAX];
};

extern struct run run;

/* Updates the variable after the program has installed a seccomp filter. Safe in a hook. */
void run_pass_on_filters(void);

/* Takes the value of HWPROF_RUN, or NULL, and obeys its '!'. It makes no system call. */
void run_heed_filters(const char *inherited);

/* All of these run on the side stack. */

/* Takes the values of HWPROF_RUN and HWPROF_OUTPUT, or NULL. */
void run_join(const char *inherited, const char *output);

/* Puts HWPROF_RUN into the environment, for child processes. Where that is still the array on the
 * initial stack, it goes into that array, which Go's runtime and main's third argument pass on. */
void run_export(char **initial_environment);

/* Changes the variable too, where the program has not replaced it. */
void run_set_monitor(const struct run_monitor *monitor);

/* In the child of a fork: adds it to its lineage and to the variable, unless that is done. */
void run_add_process(void);

/* HWPROF_RUN=VALUE */
const char *run_setting(void);

/* The name of this process's file. From 2 on, `attempt` goes before the extension.
 * Returns false when it is too long. */
bool run_file_name(char name[PATH_MAX], unsigned attempt);

/* Whether the process has changed its root folder since it started, so that the pattern would lead
 * elsewhere. */
bool run_has_new_root(void);

/* The program's file; and the path that it was started by, if that is a link to it. */
const char *run_program_path(void);
const char *run_program_name(void);
const char *run_host_name(void);
