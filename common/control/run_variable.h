/* run_variable: HWPROF_RUN, by which a process joins its run.
 *
 *     [+]ID[@NAME.UID.TOKEN][,LOG][LINEAGE]:PATTERN
 *
 * ID is the run's, and PATTERN the absolute pattern of its files. With the '+', `hwprof record` has
 * set the variable for the run's first process. The part after '@' comes once the run has a
 * monitor. A '!' in place of its first dot says that a seccomp filter kills for seccomp_try's own
 * system calls. LOG identifies the standard error of the run's first process. LINEAGE is that of
 * the process that set the variable. The other numbers are hexadecimal, of fixed widths. Nothing
 * here makes a system call. */
#pragma once
#include "common/control/lineage.h"
#include "common/control/protocol.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define RUN_VARIABLE "HWPROF_RUN"

enum {
    RUN_ID_DIGITS = 16,
    RUN_NAME_DIGITS = 16,
    RUN_UID_DIGITS = 8,
    RUN_NO_TRIALS = '!',
    RUN_NO_TRIALS_AT = RUN_ID_DIGITS + 1 + RUN_NAME_DIGITS, /* in a value with no '+' */
    RUN_SETTING_BYTES = sizeof RUN_VARIABLE + 128 + LINEAGE_BYTES + PATH_MAX,
};

struct run_monitor {
    uint64_t name;
    uint32_t uid;
    char token[MONITOR_TOKEN_DIGITS + 1]; /* empty when there is none */
};

struct run_variable {
    bool is_first, forbids_trials;
    uint64_t id;
    struct run_monitor monitor;
    uint32_t log;        /* 0 if it is not known */
    const char *lineage; /* once parsed, it ends at the colon */
    const char *pattern;
};

/* Returns what follows the monitor's part. */
static inline const char *run_variable_take_monitor(struct run_variable *variable, const char *text)
{
    enum { UID_AT = 1 + RUN_NAME_DIGITS + 1, TOKEN_AT = UID_AT + RUN_UID_DIGITS + 1 };
    enum { LENGTH = TOKEN_AT + MONITOR_TOKEN_DIGITS };
    if (*text != '@' || strnlen(text, LENGTH) < LENGTH)
        return text;
    variable->forbids_trials = text[UID_AT - 1] == RUN_NO_TRIALS;
    variable->monitor.name = strtoull(text + 1, NULL, 16);
    variable->monitor.uid = (uint32_t)strtoull(text + UID_AT, NULL, 16);
    memcpy(variable->monitor.token, text + TOKEN_AT, MONITOR_TOKEN_DIGITS);
    return text + LENGTH;
}

/* Returns whether `value`, which may be NULL, names a run. If not, *variable has only its
 * `forbids_trials`. Its texts point into `value`. */
static inline bool run_variable_parse(struct run_variable *variable, const char *value)
{
    *variable = (struct run_variable){.lineage = "", .pattern = ""};
    struct run_variable found = {.is_first = value && *value == '+'};
    const char *digits = value ? value + found.is_first : "";
    char *end;
    found.id = strtoull(digits, &end, 16);
    if (end != digits + RUN_ID_DIGITS)
        return false;
    const char *rest = run_variable_take_monitor(&found, end);
    if (*rest == ',') {
        found.log = (uint32_t)strtoull(rest + 1, &end, 16);
        rest = end;
    }
    found.lineage = rest;
    variable->forbids_trials = found.forbids_trials;
    for (struct process_id id; lineage_next(&rest, &id);)
        continue;
    if (rest[0] != ':' || !rest[1])
        return false;
    found.pattern = rest + 1;
    *variable = found;
    return true;
}

/* Writes HWPROF_RUN=VALUE, and returns VALUE. */
static inline const char *run_variable_format(char setting[RUN_SETTING_BYTES],
                                              const struct run_variable *variable)
{
    const struct run_monitor *monitor = &variable->monitor;
    char part[96] = "";
    if (*monitor->token)
        snprintf(part, sizeof part, "@%016" PRIx64 "%s%08" PRIx32 ".%s", monitor->name,
                 variable->forbids_trials ? "!" : ".", monitor->uid, monitor->token);
    if (variable->log)
        snprintf(part + strlen(part), sizeof part - strlen(part), ",%08" PRIx32, variable->log);
    snprintf(setting, RUN_SETTING_BYTES, RUN_VARIABLE "=%s%016" PRIx64 "%s%s:%s",
             variable->is_first ? "+" : "", variable->id, part, variable->lineage ?: "",
             variable->pattern);
    return setting + sizeof RUN_VARIABLE;
}
