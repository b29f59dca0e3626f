/* sample_set: the stack samples of a process tree, with the names that are needed to read them.
 *
 * A set keeps stacks, and not samples: equal stacks of one thread add up, and stacks share their
 * outer frames. So it grows with the code that ran, and not with the length of the run. Past the
 * limits below it gives up detail and never time: what is over is added to a coarser entry.
 *
 *     count -> thread -> process
 *           -> node -> parent node -> ...
 *                   -> location -> module, source frames
 *
 * The sampler fills a set, sample_file.h stores it in a recording, and profile/samples.h makes
 * figures by function of it. Objects refer to each other by index. Every sample_set_* that returns
 * an index finds an equal object or else adds one, and copies its strings. Strings are never NULL.
 * A set serves one thread at a time, and starts as {0}. */
#pragma once
#include "analyzer/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

#define SAMPLE_NONE UINT32_MAX

enum {
    SAMPLE_MAX_DEPTH = 1024,
    SAMPLE_MAX_NODES = 1 << 20,     /* further stacks are cut down to their innermost frame */
    SAMPLE_MAX_LOCATIONS = 1 << 19, /* further addresses count as unknown code of their module */
    SAMPLE_MAX_COUNTS =
        1 << 20, /* from half of it on, new ones lose their thread, then their stack */
    SAMPLE_MAX_PROCESSES = 4096, /* further ones share an entry for each program */
    SAMPLE_MAX_THREADS = 16384,  /* further ones share an entry for each process */
};

enum sample_module_kind {
    SAMPLE_MODULE_ELF,
    SAMPLE_MODULE_KERNEL,
    SAMPLE_MODULE_GENERATED, /* code that is in no file; its addresses hold in one process only */
    SAMPLE_MODULE_HWPROF,    /* the probe and the trampolines */
};

struct sample_module {
    enum sample_module_kind kind;
    const char *path, *build_id;
    uint32_t process; /* of generated code; else SAMPLE_NONE */
};

/* One source function at a location. */
struct sample_source {
    const char *name;   /* demangled; for stripped code, "module+0x" and the function's start */
    const char *symbol; /* "" for stripped code */
    const char *file;   /* "" when unknown */
    uint32_t line, start_line; /* 0 when unknown */
};

struct sample_location {
    uint32_t module;
    /* Within the instruction: for a caller's frame, one less than the return address. In generated
     * code and in the kernel it is the address itself. */
    uint64_t file_vaddr;

    /* The rest is empty until sample_set_name. */
    uint64_t function_vaddr;             /* the start of the machine function, or 0 */
    bool measurable;                     /* a selector could name that function, and patch it */
    const struct sample_source *sources; /* innermost first; all but the last are inlined */
    uint32_t source_count;
};

/* A stack: `location`, called from the stack `parent`, which has a lower index. */
struct sample_node {
    uint32_t parent, location;
};

struct sample_process {
    uint32_t pid, parent_pid; /* `pid` is 0 in an entry that processes share */
    uint64_t start;           /* field 22 of /proc/PID/stat */
    const char *program, *command;
};

struct sample_thread {
    uint32_t process, tid; /* `tid` is 0 in an entry that threads share */
    const char *name;
};

enum sample_state {
    SAMPLE_ON_CPU,
    SAMPLE_WAITING,  /* blocked: in `system_call`, or else in a page fault or stopped */
    SAMPLE_RUNNABLE, /* ready to run, and waiting for a CPU */
};

/* What tells one count from another. */
struct sample_key {
    uint32_t thread;
    uint32_t node;       /* SAMPLE_NONE if not even the innermost frame is known */
    int32_t system_call; /* by this machine's numbers; -1 for none, and always on the CPU */
    uint8_t state;       /* a sample_state */
    bool cut_short;      /* the stack does not reach its thread's start */
};

struct sample_count {
    struct sample_key key;
    uint64_t samples; /* how many independent observations it rests on */
    uint64_t ns;      /* the time that they stand for; 0 if the event is no clock and on the CPU */
    uint64_t events;  /* how many of `event` they stand for, if that is no clock */
    const char *system_call_name; /* such as "futex", or "" */
};

struct sample_set {
    /* The sampler sets these fields itself, with strings from `arena`. */
    uint32_t hz;
    const char *method; /* "perf" or "ptrace" */
    const char *event;  /* "cpu-clock", "cycles", ... */
    bool has_kernel_frames;
    uint64_t start_unix_ns, duration_ns;
    uint64_t lost; /* samples that were due or taken, and are in no count */

    struct sample_module *modules;
    struct sample_location *locations;
    struct sample_node *nodes;
    struct sample_process *processes; /* the first is the root of the tree */
    struct sample_thread *threads;
    struct sample_count *counts;
    const char **warnings; /* sentences for the report */
    size_t module_count, location_count, node_count, process_count, thread_count, count_count,
        warning_count;

    struct arena arena;
    struct sample_tables *tables; /* private */
};

uint32_t sample_set_module(struct sample_set *set, const struct sample_module *module);
uint32_t sample_set_location(struct sample_set *set, uint32_t module, uint64_t file_vaddr);

/* A process that executes another program gets a new entry. */
uint32_t sample_set_process(struct sample_set *set, const struct sample_process *process);

/* A thread that is renamed keeps its entry, and takes the new name. */
uint32_t sample_set_thread(struct sample_set *set, const struct sample_thread *thread);

/* The node of a stack of locations, innermost first. It may set *cut_short. */
uint32_t sample_set_stack(struct sample_set *set, const uint32_t *locations, size_t depth,
                          bool *cut_short);

void sample_set_add(struct sample_set *set, const struct sample_count *count);

/* These remove the counts of one, unless it shares its entry. Other counts may move. */
void sample_set_drop_process(struct sample_set *set, uint32_t process);
void sample_set_drop_thread(struct sample_set *set, uint32_t thread);

/* Takes `function_vaddr`, `measurable` and the sources from `names`. */
void sample_set_name(struct sample_set *set, uint32_t location,
                     const struct sample_location *names);

/* A sentence that the set has already is not added again. */
void sample_set_warn(struct sample_set *set, const char *sentence);

/* Forgets the counts and the lost samples, and keeps the rest with its indexes. */
void sample_set_clear_counts(struct sample_set *set);

void sample_set_free(struct sample_set *set);
