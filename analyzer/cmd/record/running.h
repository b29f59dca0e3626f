/* running: one run of `hwprof record -p`.
 *
 * A process that is not measured is attached to, and records as in any run. One that is measured
 * already keeps its recording and its figures: it is read at both ends, and the difference, a
 * window, is saved. guard.h makes and takes back the changes to the process. One that is only
 * sampled is not changed. */
#pragma once
#include "analyzer/cmd/record/run_settings.h"
#include "analyzer/cmd/record/sampling.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/target/launch.h"

struct running {
    int pid;
    struct target_filter filter;
    uint64_t duration_ns; /* or 0 */
    char *const *argv;    /* a command whose end ends the run, or NULL */
    const struct run_settings *settings;
    const char *pattern;
    struct sampling *sampling;
};

/* Returns false after saying why nothing was measured. A window is appended to `windows`, and has a
 * `run_id` of 0. */
bool running_record(const struct running *running, struct launch_result *result,
                    struct paths *windows);
