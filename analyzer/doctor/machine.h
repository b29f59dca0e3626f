/* machine: the facts that decide which perf events this user gets here. */
#pragma once
#include <limits.h>
#include <stdbool.h>

enum { MACHINE_UNKNOWN = INT_MIN, MACHINE_TEXT_BYTES = 160 };

struct machine {
    char system[MACHINE_TEXT_BYTES]; /* "Linux 6.1.0 x86_64" */
    char cpu[MACHINE_TEXT_BYTES];    /* may be "" */
    char vendor[MACHINE_TEXT_BYTES]; /* of the board, or of the hypervisor; may be "" */
    bool is_virtual, in_container;
    bool has_pmu;    /* the kernel has a driver for the CPU's counters */
    bool has_filter; /* seccomp */
    /* Why perf_event_open fails for a software event, in user mode and in both; 0 if it works. */
    int user_errno, kernel_errno;
    /* Each is MACHINE_UNKNOWN where it does not exist or cannot be read. */
    int paranoid, nmi_watchdog, perf_user_access, rdpmc;
    char rdpmc_path[MACHINE_TEXT_BYTES];
};

void machine_examine(struct machine *machine);
