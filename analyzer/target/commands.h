/* commands: start, stop and reset, for all the processes of a target.
 *
 * Each live recording gets the command itself (common/control/window.h). Processes that have none
 * yet get it through the run's log (common/control/command_log.h). A reset also drops the
 * recordings of the target's processes that have ended. */
#pragma once
#include "analyzer/recording/member.h"
#include "common/control/window.h"

/* What a command did in one run. */
struct command_outcome {
    uint64_t run_id;
    int pid;       /* of its oldest process that was commanded, or 0 if none has a recording */
    char *program; /* of that process, or NULL */
    uint64_t start_unix_ns;
    size_t commanded, changed, paused, ended, dropped; /* processes */
};

struct command_result {
    struct command_outcome *runs;
    size_t run_count;
    size_t of_ended_runs; /* recordings in a folder that were left alone */
    struct error doubt;   /* as in struct paths */
    struct error *failures;
    size_t failure_count;
};

/* Does what it can, and lists the rest in `failures`. */
struct command_result commands_give(const char *target, const struct target_filter *filter,
                                    enum window_command command);
void commands_free(struct command_result *result);

/* Sets a mark in one recording, if it is live and ours to write; see window_mark. */
void commands_mark(const char *path);
