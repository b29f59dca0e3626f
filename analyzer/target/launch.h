/* launch: runs a command under libhwprof.so. */
#pragma once
#include "common/util/error.h"

#include <stdbool.h>
#include <stdint.h>

struct launch {
    char *const *argv;     /* sought on PATH; ends with NULL */
    const char *selectors; /* each of these three is left to the environment when NULL */
    const char *events;
    const char *output;
    const char *const *environment; /* more "NAME=value", up to a NULL; may be NULL */
    const char *library;            /* NULL for the one that launch_find_library gives */
    bool discard_output;            /* standard input and output are /dev/null */
    bool without_library;           /* the command and its environment stay as they are */

    /* Both may be NULL. The first is called while the command waits to be executed, and may forbid
     * that. The second is called when it has ended, before it is reaped. */
    int (*before_exec)(void *context, int pid, uint64_t run_id, struct error *err);
    void (*at_end)(void *context);
    void *context;
};

struct launch_result {
    int status;       /* as a shell gives it: the exit code, or 128 + the signal */
    int signal;       /* that ended the command, or 0 */
    bool interrupted; /* hwprof itself was told to stop meanwhile, so start no further run */
    uint64_t run_id;  /* for profile_options */
};

/* The absolute path of libhwprof.so: $HWPROF_LIBRARY, or found from this executable in a build tree
 * or under a prefix. The caller frees it. */
int launch_find_library(char **path, struct error *err);

/* The file that execvp would execute, or NULL. The caller frees it. */
char *launch_find_program(const char *word);

/* Fails, saying what to do, for a program that cannot be measured: one that is setuid or has file
 * capabilities. One that cannot be found is left to launch_run. */
int launch_check_program(const char *program, struct error *err);

/* Whether no glibc loader will preload into it, as it or its interpreter is static or uses musl. */
bool launch_needs_injection(const char *program);

/* Waits for the command, and passes signals on to it. Fails when it could not be started, with a
 * `status` of 126 or 127 where a shell would give that. */
int launch_run(const struct launch *launch, struct launch_result *result, struct error *err);
