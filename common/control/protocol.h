/* protocol: what a host may ask of its monitor; preload/monitor/monitor.h describes the whole.
 *
 * A host connects when it needs something, and closes the connection afterwards. Its first message
 * is REQUEST_HELLO, which gets no reply. Each later request gets one REPLY_DONE or REPLY_FAILED,
 * before which the monitor may ask questions of its own; the host answers each with REPLY_DONE. The
 * comments give each message's fields in order; see message.h. */
#pragma once
#include "hwprof/format.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MONITOR_FILE "hwprof-monitor"

/* The monitor's environment has the token in this variable, and the run's HWPROF_RUN. Its standard
 * input is the listening socket. */
#define MONITOR_TOKEN_VARIABLE "HWPROF_TOKEN"

/* Raised with any change to a message or to a structure in one. */
#define PROTOCOL_VERSION HWPROF_VERSION " 3"

enum { MONITOR_TOKEN_DIGITS = 32, REQUEST_BYTES_MAX = 64 << 20 };

/* Whether a monitor is started with this NAME=VALUE. */
static inline bool monitor_inherits_variable(const char *variable)
{
    return !strncmp(variable, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) ||
           !strncmp(variable, "LIBPFM_", strlen("LIBPFM_"));
}

/* Whether it belongs into a REQUEST_CONFIGURE. */
static inline bool monitor_wants_variable(const char *variable)
{
    return !strncmp(variable, "HWPROF_", strlen("HWPROF_")) ||
           !strncmp(variable, "HOME=", strlen("HOME=")) ||
           !strncmp(variable, "XDG_CACHE_HOME=", strlen("XDG_CACHE_HOME="));
}

enum message_type {
    REPLY_DONE = 1,
    REPLY_FAILED, /* a sentence for the user */

    REQUEST_HELLO, /* token, PROTOCOL_VERSION */
    /* Nothing. The monitor then stays until the process has ended. Reply: the device and the inode
     * of its root folder. */
    REQUEST_JOIN,
    /* The working directory, a count, and that many NAME=VALUE. Reply: struct settings, struct
     * event_list, a selection, a count and that many adding selectors, a count and the complaints.
     *
     * A selection is a size and that many bytes, which the host sends back with the next two. */
    REQUEST_CONFIGURE,
    /* A selection, a module, struct plan_options, a count of hooks, and for each its symbol, its
     * module's glob and its plan_hook_flags. With the module's descriptor.
     *
     * Reply: the build id; why allocations may go unseen, or NULL; a count and that many foreign
     * code_spans; a count, and for each adding selector that matched its index and, if an exclusion
     * took all its matches away, a sentence; struct patch_set_counts and the set's six arrays.
     *
     * A module is its path, its alias, and whether it is the program. */
    REQUEST_PLAN,
    /* A selection, a count and that many modules, a count and that many indexes of adding
     * selectors. Reply: for each, why it matches nothing. */
    REQUEST_EXPLAIN,
    /* A module's .eh_frame_hdr and its .eh_frame, each as an address, a size and that many bytes.
     * Reply: a count and that many unwind_rows, a count and that many unwind_rules. */
    REQUEST_UNWIND,
    /* struct settings_kept, with a descriptor of the host's recording. Reply: the monitor's pid. */
    REQUEST_WATCH,
    /* struct perf_group_message, with the descriptor of the group's leader. */
    REQUEST_PERF_GROUP,
    /* Pairs of a selector and a line about it, with the host's standard error. */
    REQUEST_REMIND,
    /* A text. Reply: whether no process of the run has sent it before. */
    REQUEST_MENTION,
    /* Nothing. The monitor makes a file for the host's recording. Reply: its path, with a
     * descriptor of the run's command log if there is one. */
    REQUEST_CREATE,

    /* Nothing. Takes back REQUEST_JOIN and REQUEST_WATCH, for a host that is detached. */
    REQUEST_LEAVE,
    /* The id of a thread that is about to execute a program, with that program's descriptor. If it
     * cannot preload the library, an injector waits for the exec by the time of the reply. */
    REQUEST_FOLLOW_EXEC,
    /* An address in a module whose file the host can no longer open. Reply: its descriptor. */
    REQUEST_MAPPED_FILE,

    QUESTION_OPEN,    /* a path. Answer: an errno, and with 0 a descriptor */
    QUESTION_FILL,    /* an empty file's descriptor. Answer: an errno, or 0 if it has a header */
    QUESTION_IFUNC,   /* a resolver's file_vaddr. Answer: what it picks, or 0 */
    QUESTION_RESERVE, /* a size. Answer: the address of that much room for trampolines, or 0 */
    QUESTION_TRACE,   /* a process id. Answer: nothing, once its descendants may trace the host */
};

struct plan_options {
    uint64_t load_bias;
    uint32_t probe_stub_bytes,
        hook_stub_bytes; /* of the entry stubs, which the host writes itself */
    uint32_t shadow_stack;
    uint32_t can_resolve_ifuncs;
    uint32_t go_hooks;       /* a mask of enum go_point_kind */
    uint32_t has_coroutines; /* one is selected in an earlier module; see common/plan/bodies.h */
};

/* One group of a thread's perf events; see preload/counters/perf.h. */
struct perf_group_message {
    uint64_t lost_ns; /* for how long its set has not been counting so far */
    hwp_ref thread;
    uint32_t lives, reopenings; /* as in the hwp_thread */
    uint32_t index;             /* among the thread's groups */
    uint32_t kinds;             /* how many groups its set has, or 0 unless it is the set's first */
    uint32_t count, uncounted;  /* a mask */
    uint8_t events[HWP_MAX_EVENTS];
};

enum plan_hook_flags {
    PLAN_HOOK_OF_HEAP = 1,
    PLAN_HOOK_PATCHED = 2, /* otherwise the host only wants its address */
    PLAN_HOOK_SEES_RETURN = 4,
};
