/* system_info: the facts that decide which perf events this user gets here, and whether they may
 * attach. */
#pragma once
#include "analyzer/sample/method.h"

#include <limits.h>
#include <stdbool.h>

enum { SYSTEM_INFO_UNKNOWN = INT_MIN, SYSTEM_INFO_TEXT_BYTES = 160 };

struct system_info {
    char system[SYSTEM_INFO_TEXT_BYTES]; /* "Linux 6.1.0 x86_64" */
    char cpu[SYSTEM_INFO_TEXT_BYTES];    /* may be "" */
    char vendor[SYSTEM_INFO_TEXT_BYTES]; /* of the board, or of the hypervisor; may be "" */
    bool is_virtual, in_container;
    bool has_pmu;       /* the kernel has a driver for the CPU's counters */
    bool has_filter;    /* seccomp */
    bool may_trace_all; /* CAP_SYS_PTRACE */
    /* Why perf_event_open fails for a software event, in user mode and in both; 0 if it works. */
    int user_errno, kernel_errno;
    enum sampling_method sampling;
    /* Each is SYSTEM_INFO_UNKNOWN where it does not exist or cannot be read. */
    int paranoid, nmi_watchdog, perf_user_access, rdpmc, ptrace_scope;
    char rdpmc_path[SYSTEM_INFO_TEXT_BYTES];
};

void system_info_read(struct system_info *system_info);

/* Which running processes this user may attach to. */
enum attach_reach { ATTACH_TO_NONE, ATTACH_TO_OWN, ATTACH_TO_ANY };

/* Yama's level 1 allows only one's own descendants, which a target never is; 2 needs
 * CAP_SYS_PTRACE, and 3 allows nobody. */
enum { PTRACE_SCOPE_NOBODY = 3 };

static inline enum attach_reach system_info_attach_reach(const struct system_info *system_info)
{
    if (system_info->ptrace_scope >= PTRACE_SCOPE_NOBODY)
        return ATTACH_TO_NONE;
    if (system_info->may_trace_all)
        return ATTACH_TO_ANY;
    return system_info->ptrace_scope > 0 ? ATTACH_TO_NONE : ATTACH_TO_OWN;
}
