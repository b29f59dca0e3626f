/* agent: how the injector, from outside, gets work done inside a running host.
 *
 * The agent is a thread that the injector creates in the host for one job, and that then exits. It
 * has its own stack and holds none of the host's locks, so the host runs on while it works. The
 * injector writes the job into the mailbox, and reads the reply once the thread has gone. Both are
 * messages; see message.h. A change of the selection takes these steps:
 *
 *     JOB_START     for an injected core that is asleep
 *     JOB_PREPARE   plans every module, and writes trampolines that nothing leads to yet
 *                   the injector stops all threads, outside hwprof's code
 *     JOB_SWITCH    says where threads must move, and which bytes to write
 *                   the injector does both, has open calls measured, and lets the threads go
 *     JOB_FINISH    notes what could not be written, and frees the old trampolines
 *
 * The injector writes the bytes because its death both ends the writing and lets the threads go.
 * Each job can follow any other, so the next injector can go on where a killed one has stopped. */
#pragma once
#include "common/control/protocol.h"

#include <stdbool.h>

#define INJECTOR_FILE "hwprof-injector"
#define INJECTED_FILE "libhwprof-injected.so"

/* The injected image starts at the first such boundary after the start of its mapping. */
enum { INJECTED_ALIGNMENT = 64 << 10 };

enum { AGENT_REQUEST_BYTES = 1 << 20, AGENT_LOG_BYTES = 16 << 10, AGENT_OPEN_CALLS_MAX = 1024 };

/* Each fails with a result below 0, and a sentence as its reply. */
enum agent_job {
    /* struct agent_start; a count and that many seccomp filters, each a size and bytes; the
     * auxiliary vector likewise; a count and that many arguments; likewise variables; and a reply
     * to REQUEST_CONFIGURE, or else the core asks for that. */
    JOB_START = 1,
    /* Whether a new selection follows; then the text of the added selectors, the selection and its
     * adding selectors as in a reply to REQUEST_CONFIGURE. Last, how many adding selectors are not
     * new. Reply: for each new one NULL, or why it matches nothing; a count and that many
     * agent_functions. */
    JOB_PREPARE,
    /* Nothing. Takes back JOB_PREPARE. */
    JOB_CANCEL,
    /* struct agent_switch, then the addresses and the signal masks. -EAGAIN asks for another stop.
     * Reply: the addresses and masks to put in their place; then to
     * the end, groups of patch_writes, each after its count. A group is written whole, or not at
     * all if one's `before` is not there. */
    JOB_SWITCH,
    /* Whether some open calls may have gone unseen. Reply: whether modules have come meanwhile, and
       the recording's path. */
    JOB_FINISH,
    /* Nothing. Frees all of an injected core that no patch leads to. Reply: the recording's path.
     */
    JOB_RELEASE,
};

enum agent_state {
    AGENT_ASLEEP,
    AGENT_STARTED, /* and no patch has been written yet */
    AGENT_AWAKE,
    AGENT_CLOSING,     /* the recording has ended, and patches may be left */
    AGENT_CLOSED,      /* the injector says so, once it has removed them all */
    AGENT_HANDED_OVER, /* a preloaded library has left the work to an injected core */
};

/* The last is a program that glibc's loader only relocates, as it does Go's PIE without cgo. */
enum agent_libc { AGENT_GLIBC, AGENT_MUSL, AGENT_STATIC, AGENT_LOADER_ONLY };

static inline bool agent_libc_preloads(enum agent_libc libc)
{
    return libc == AGENT_GLIBC || libc == AGENT_LOADER_ONLY;
}

struct agent_start {
    uint32_t libc;
    bool is_at_exec; /* no code of the program has run, so the job patches it too */
    bool is_attached, has_all_filters, locks_memory;
    uint64_t environment; /* the program's array, if it is to pass HWPROF_RUN on; else 0 */
};

enum agent_switch_kind {
    SWITCH_SELECTION,
    SWITCH_TO_UNWINDERS, /* ends the recording, and removes all patches but those for unwinders */
    SWITCH_OFF,
};

struct agent_switch {
    uint32_t kind;
    uint32_t insists; /* a thread may then be moved at the cost of a call that is counted twice */
    uint32_t address_count; /* where stopped threads and their signal frames will go on */
    uint32_t mask_count;
};

/* A function that the change adds or removes. */
struct agent_function {
    uint64_t start, size;
    uint64_t entry; /* of its jump: a thread up to there has yet to enter the probe */
    uint64_t site;  /* 0 if it is removed */
};

/* How a function has signed its return address, under AArch64's pointer authentication. */
enum signing { SIGNING_NONE, SIGNING_KEY_A, SIGNING_KEY_B, SIGNING_UNKNOWN };

struct agent_open_call {
    uint64_t site, sp;
    uint64_t slot; /* the address of its return address, or 0 while that is in a register */
    uint64_t return_address; /* the thread puts the new one here */
    enum signing signing;    /* of both */
    uint32_t is_done;
};

enum agent_errand_kind { ERRAND_ADOPT, ERRAND_OPEN_CALLS, ERRAND_REMOVE_THUNKS };

/* A thread that is done waits a while for the injector, and then goes back by itself. Tracing its
 * system calls instead would add dozens of context switches to the calls that it has opened. */
enum agent_errand_progress { ERRAND_WORKING, ERRAND_WAITING, ERRAND_LEFT };

/* What only one of the host's own threads can do. */
struct agent_errand {
    uint32_t progress, kind, count;
    uint64_t sp;
    long system_call, arguments[6]; /* the one that the thread was waiting in, or -1 */
    struct agent_open_call calls[AGENT_OPEN_CALLS_MAX];
};

struct agent_mailbox {
    struct agent_status {
        uint32_t state;
        uint32_t is_changing; /* from JOB_PREPARE until JOB_CANCEL, or the injector's last write */
        int32_t tid;          /* the kernel sets and clears it */
        uint32_t job;
        int64_t result;
        uint64_t request_size, reply, reply_size, log_size;
        uint64_t selection, selection_size; /* as in REQUEST_CONFIGURE */
        uint64_t run_setting;               /* the address of HWPROF_RUN=VALUE */
        /* Of an attached core: the addresses of what a program that it executes inherits. */
        uint64_t settings, events, selector_text;
    } status;
    struct agent_errand errand;
    char log[AGENT_LOG_BYTES];
    _Alignas(8) char request[AGENT_REQUEST_BYTES];
};

/* What the injector writes about each agent into the file of its option --agents-fd, so that a
 * sampler can leave that thread out. A much later agent takes the place of an earlier one. */
struct agent_note {
    int32_t tid;
    uint32_t second; /* of its start, by CLOCK_MONOTONIC */
};

static inline long agent_note_offset(int32_t tid)
{
    enum { PLACES = 8192 };
    return tid % PLACES * (long)sizeof(struct agent_note);
}

/* One module's patch_origins, by address. By them a sampler tells what a trampoline stands for. */
struct agent_origins {
    uint64_t address; /* 0 in an unused element */
    uint64_t count;
};

enum { AGENT_ORIGINS_MAX = 1024 };

struct error;
struct message;

/* The entry point in the ELF header of both libraries leads here. */
struct agent_interface {
    char version[32]; /* PROTOCOL_VERSION */
    void *mailbox, *stack_end, *thread_pointer;
    void (*run_job)(void);
    void (*run_errand)(struct agent_errand *errand);
    const void *call_stub, *system_call_stub; /* see borrow.h */
    const void *thunks, *thunk_slots;
    uint64_t thunk_count, thunk_bytes, thunk_return_offset;
    const uint32_t *phase; /* 0 in the child of a fork that has no session of its own yet */
    long *modules_lock;
    /* JOB_START, for the preloaded library to call; see handover.h. */
    int (*start_in_place)(struct message *request, struct error *err);
    const struct agent_origins *origins; /* AGENT_ORIGINS_MAX of them */
};
