/* run: the run that a newly injected core joins, and its monitor. */
#pragma once
#include "common/control/message.h"
#include "common/control/run_variable.h"
#include "preload/injector/process.h"

#include <limits.h>

struct run {
    uint64_t id;
    bool is_first; /* the next process is the run's first */
    char pattern[PATH_MAX];
    char lineage[LINEAGE_BYTES];
    struct run_monitor monitor;
    uint32_t log;
    ino_t network; /* the namespace of a monitor that we have started */
};

/* Takes the value of HWPROF_RUN, which may be NULL. */
int run_parse(struct run *run, const char *setting, struct error *err);

/* The next process descends from this one, or is this one. It finds those between by itself. */
void run_set_ancestor(struct run *run, pid_t pid);

/* Starts a monitor that the process can reach, unless the run has one. It stays at least as long as
 * the injector. */
int run_provide_monitor(struct run *run, const struct process *process, struct error *err);

/* HWPROF_RUN=VALUE, for that process. The caller frees it. */
char *run_setting(const struct run *run, const struct process *process);

/* Has the monitor parse the HWPROF_ variables among `environment`, and gives its reply. */
int run_configure(const struct run *run, char *const *environment, struct message *reply,
                  struct error *err);
