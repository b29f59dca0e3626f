/* format: the layout of a recording, which is all that the library and the analyzer share at
 * run time. docs/format.md is the specification.
 *
 * A recording is one file that one process maps and fills from the front. It is valid at every
 * instant: an object is complete before anything refers to it, lists grow at their head, and counts
 * are aligned words that are stored whole. Integers are little-endian.
 *
 * The format grows without a new version: by new sections, record kinds, event sources and flags,
 * and by fields at the end of a structure's fixed part or of its elements by event. So a reader
 * takes sizes from the header's directory, and never from sizeof.
 *
 * Times are in ticks of the header's clock. Arrays "by event" have header.event_count elements,
 * and event 0 is always elapsed time. Masks have bit e for event e. */
#pragma once
#include <stdint.h>

#define HWP_MAGIC "HWPROF\r\n"

enum {
    HWP_VERSION = 2,
    HWP_MAX_EVENTS = 16,
    HWP_ALIGN = 16,   /* of every object but strings */
    HWP_SLOWEST = 8,  /* calls in a hwp_function_stats' `slowest` */
    HWP_ROWS = 48,    /* of a histogram */
    HWP_BUCKETS = 32, /* in a row */
    HWP_CHUNK_BYTES = 4096,
    HWP_SOFTWARE_COUNTERS = 32,
    HWP_SECTIONS = 48, /* entries in the directory */
    HWP_RECORD_KINDS = 16,
    HWP_STACK_DEPTH = 128, /* return addresses; a stack with as many may be cut short */
};

/* A byte offset from the start of the file; 0 is none. A string ends with NUL and may hold any
 * other byte. */
typedef uint32_t hwp_ref;

/* ---- Header ---- */

/* An event from a source that a reader does not know still has its name, flags and figures. */
enum hwp_source {
    HWP_SOURCE_CLOCK,    /* elapsed ticks */
    HWP_SOURCE_CPU,      /* ticks on a CPU; in a hwp_reading and a node's starts, ticks off it */
    HWP_SOURCE_SWITCHES, /* context switches */
    HWP_SOURCE_FAULTS,   /* page faults; `detail` is a mask of hwp_faults */
    HWP_SOURCE_PERF,     /* a perf event */
    HWP_SOURCE_SOFTWARE_COUNTER, /* counted in user space; `detail` is a hwp_software_counter */
    HWP_SOURCE_GOROUTINE,        /* ticks in one state; `detail` is a hwp_goroutine_state */
    HWP_SOURCE_WAIT,             /* ticks off the CPU, of one kind; see format_waits.h */
};

/* They add up to the elapsed time of a call of a Go function. */
enum hwp_goroutine_state {
    HWP_GOROUTINE_RUNNING,
    HWP_GOROUTINE_RUNNABLE,
    HWP_GOROUTINE_BLOCKED,
    HWP_GOROUTINE_SYSCALL,
    HWP_GOROUTINE_GC_ASSIST,
    HWP_GOROUTINE_STATES,
};

enum hwp_faults { HWP_FAULTS_MINOR = 1, HWP_FAULTS_MAJOR = 2 };

enum hwp_software_counter {
    HWP_COUNTER_ALLOCS,
    HWP_COUNTER_ALLOC_BYTES,
    HWP_COUNTER_FREES,
    HWP_COUNTER_READ_BYTES,
    HWP_COUNTER_WRITE_BYTES,
    HWP_COUNTER_IO_CALLS,
    HWP_COUNTER_FSYNCS,
};

/* In an on-CPU call the thread was never switched out, and every event was counted. Such a call is
 * stored once, by its time, and this rule says what each event was in it. */
enum hwp_on_cpu_rule {
    HWP_ON_CPU_AS_TIME, /* the same as the elapsed time */
    HWP_ON_CPU_ZERO,
    HWP_PER_CALL, /* stored under the event, as in any other call */
};

enum hwp_event_flags {
    HWP_EVENT_UNAVAILABLE = 1, /* ignore all of its figures; may be set at any time */
    HWP_EVENT_TICKS = 2,       /* stored in ticks, shown in nanoseconds */
    HWP_EVENT_USER = 4,        /* counts user mode */
    HWP_EVENT_KERNEL = 8,      /* counts kernel mode */
    /* It misses some of what it should count, so any total is a lower bound; `reason` says why.
     * May be set at any time. */
    HWP_EVENT_INCOMPLETE = 16,
};

struct hwp_event {
    hwp_ref name;
    hwp_ref reason; /* why it is unavailable, or why some calls were counted in part */
    hwp_ref remedy;
    hwp_ref method; /* how it is read: "rdpmc", "read", ... */
    uint32_t flags;
    uint8_t source, detail, on_cpu, padding;
    /* The probe's overhead, which is already taken out of every figure: what falls inside a call,
     * what falls around it, and how far one call's figure may be off. */
    uint64_t probe_inner, probe_outer, probe_noise;
};

/* The control word, which is never 0. `hwprof start`, `stop` and `reset` change it. */
enum hwp_control {
    HWP_CONTROL_VALID = 1,
    HWP_CONTROL_PAUSED = 2,
    HWP_CONTROL_SERIAL_SHIFT = 2,      /* 30 bits that count commands */
    HWP_CONTROL_GENERATION_SHIFT = 32, /* 32 bits that count resets */
};

enum hwp_clock {
    HWP_CLOCK_CPU,       /* the time stamp counter, or AArch64's virtual counter */
    HWP_CLOCK_MONOTONIC, /* CLOCK_MONOTONIC in nanoseconds */
};

/* A process that was killed stays RUNNING: look for `pid` with `process_start` to tell. One whose
 * exec failed stays EXECED, and its recording stays mapped. A DETACHED recording is finished as at
 * an exit, though its process may run on and keep it mapped. */
enum hwp_state { HWP_STATE_RUNNING, HWP_STATE_EXITED, HWP_STATE_EXECED, HWP_STATE_DETACHED };

/* A monitor process that was killed stays WATCHING. */
enum hwp_monitor_state { HWP_MONITOR_NEVER_STARTED, HWP_MONITOR_WATCHING, HWP_MONITOR_FINISHED };

enum hwp_header_flags {
    HWP_HEADER_MONITOR_EXTENDS = 1, /* the monitor sets the file's length from now on */
    HWP_HEADER_MISSES_PRINTED = 2,  /* by the monitor or the host, whichever set this first */
    HWP_HEADER_ATTACHED = 4,        /* hwprof attached to the process, or to an ancestor */
    /* The budget let a child run with no recording for a time: this process, or a descendant. So
     * the counts of all functions may lack calls. */
    HWP_HEADER_CHILDREN_DEFERRED = 1 << 12,
    /* In a function's histograms, a call with a weight of w counts w times; see hwp_estimate. */
    HWP_HEADER_WEIGHTED = 1 << 13,
    /* A command had reached the process before its recording began. */
    HWP_HEADER_BEGAN_IN_WINDOW = 64,
    /* The process had ended when a reset reached it. Its figures are void, and its notes hold. */
    HWP_HEADER_DROPPED = 128,
    HWP_HEADER_COMPACT = 1 << 16,  /* a finished file of many processes; see hwp_compact */
    HWP_HEADER_FOLDED = 1 << 17,   /* it holds sums of ended processes, in place of their files */
    HWP_HEADER_SAMPLED = 1 << 18,  /* compact: it holds the stack samples of its process's tree */
    HWP_HEADER_FINISHED = 1 << 19, /* compact: it stands for one process, as a live file does */
    /* 8 bits: how many folders lie between the run's folder and the file, as with "%e/%p.hwp". */
    HWP_HEADER_DEPTH_SHIFT = 24,
};

/* A section is all the objects of one type. The type is its index in the directory. */
enum hwp_section_type {
    /* Lists that begin in the header. */
    HWP_SECTION_MODULES,
    HWP_SECTION_FUNCTIONS,
    HWP_SECTION_NOTES,
    HWP_SECTION_THREADS,
    HWP_SECTION_CHUNKS,
    HWP_SECTION_STACKS, /* each thread has a list of them too */
    HWP_SECTION_UNUSED,
    HWP_SECTION_INTERVALS,
    HWP_SECTION_RANGES,
    /* Objects that are reached from a thread. */
    HWP_SECTION_NODES,
    HWP_SECTION_FUNCTION_STATS,
    HWP_SECTION_HISTOGRAMS,
    HWP_SECTION_SLOW_CALLS,
    HWP_SECTION_ESTIMATES,
    /* More lists that begin in the header. A recording may lack these two. */
    HWP_SECTION_ASYNC_NODES,
    HWP_SECTION_WAITERS,
    HWP_SECTION_KNOWN_COUNT, /* format_heap.h has two more, which few recordings need */
};

/* An object is a fixed part, then an element for each event. Both sizes are multiples of 8. */
struct hwp_section {
    uint16_t fixed_bytes, event_bytes;
};

/* In `record_bytes`: each record of this kind gives its own length. */
enum { HWP_RECORD_HAS_LENGTH = UINT16_MAX };

struct hwp_header {
    char magic[8];
    uint32_t version;
    uint32_t header_bytes;
    uint64_t control;
    uint64_t ticks_per_second;
    uint64_t start_ticks, start_unix_ns; /* one instant on both clocks */
    uint64_t window_ticks;               /* the last reset, or the start */
    uint64_t paused_ticks;               /* spent in ended pauses since `window_ticks` */

    uint64_t pause_start_ticks; /* when the present pause began */
    uint64_t end_ticks;         /* 0 unless the process saw its own end */
    uint64_t run_id;            /* shared by the processes of one run */
    uint64_t process_start;     /* field 22 of /proc/PID/stat */
    uint64_t ring_bytes;        /* the most that chunks take */
    uint32_t pid, parent_pid;
    uint32_t clock, state;
    uint32_t budget_ppm; /* 0 without a budget */
    uint32_t skip_slots; /* elements in a thread's `skip_counters` */

    uint32_t used; /* no object lies past this; a shorter file is truncated */
    uint32_t event_count;
    hwp_ref program, command, host, boot_id, selectors; /* strings */
    uint32_t flags;
    uint32_t ring_overflowed; /* 1 once any record was overwritten or found no room */
    uint32_t monitor_state;
    uint32_t monitor_pid;    /* 0 while nothing watches the threads */
    uint32_t monitor_rounds; /* how often the monitor has read every thread */
    uint32_t monitor_bell;   /* a futex: raise and wake it to ask for a round at once */
    hwp_ref lineage;         /* a string: "/PID.START" for each ancestor in the run, then its own */
    uint64_t command_ticks;  /* when the command under way began, or 0 */

    /* The directory: by section type, the newest object of its list and the sizes of its objects.
     */
    union {
        hwp_ref heads[HWP_SECTIONS];
        struct {
            hwp_ref modules, functions, notes, threads, chunks, stacks, unused, intervals, ranges;
        };
    };
    struct hwp_section sections[HWP_SECTIONS];
    uint16_t record_bytes[HWP_RECORD_KINDS]; /* by kind; 0 for a kind that does not occur */

    struct hwp_event events[HWP_MAX_EVENTS];
};

/* ---- What is measured ---- */

struct hwp_module {
    hwp_ref next;
    hwp_ref path;
    hwp_ref build_id; /* in hexadecimal */
    uint32_t padding;
    uint64_t load_bias;  /* address - file_vaddr */
    uint64_t start, end; /* addresses */
    uint64_t load_ticks; /* a later module may take the addresses of an unloaded one */
};

enum hwp_function_flags {
    HWP_FUNCTION_ENTRY_ONLY = 1, /* from some point on, calls are counted and not measured */
    HWP_FUNCTION_REGION = 2,     /* a region of hwprof.h; it has no module */
    HWP_FUNCTION_NAMED = 4,      /* a selector names it exactly; it is listed before any call */
    /* The compiler split it, and callers that hold a copy of its first part call the rest. Calls
     * that end in that copy are not seen. */
    HWP_FUNCTION_SPLIT = 8,
    HWP_FUNCTION_ASYNC = 64,  /* an async function or a coroutine; see hwp_async_node */
    HWP_FUNCTION_POLLS = 128, /* one whose polls cannot be joined, so that each is a call */
    /* No function, and not in the header's list. Its stats and its one node, which has no parent,
     * count a second time those ended calls of `whole` in which an argument had one value. `symbol`
     * is the argument's spec, and `name` the value; see format_calls.h. */
    HWP_FUNCTION_VALUE = 256,
    HWP_FUNCTION_HIDES_OPEN = 512, /* a call from before the attach is not seen until it returns */
    /* The budget took its probe off, here or before a fork, so later calls are not seen. It is
     * listed even with no call. */
    HWP_FUNCTION_TAKEN_OFF = 1024,
    /* A coroutine whose calls begin when its frame is made, though it may start suspended. */
    HWP_FUNCTION_MAY_BEGIN_EARLY = 2048,
    /* A coroutine whose ramp holds a copy of its body, and makes its frames unseen. Calls that end
     * in that copy are missing. The flag is cleared once it is seen to start suspended. */
    HWP_FUNCTION_MAY_END_IN_RAMP = 4096,
};

/* A patched function. Where there are many, it is listed only from its first call on. A module
 * that is loaded again may list it again. */
struct hwp_function {
    hwp_ref next;
    hwp_ref module;
    hwp_ref name, symbol;
    hwp_ref reason; /* why all or some of its calls are not measured */
    uint32_t flags;
    union {
        uint32_t index; /* into a thread's `skip_counters`, when below header.skip_slots */
        hwp_ref whole;  /* with HWP_FUNCTION_VALUE */
    };
    uint32_t size;
    uint64_t file_vaddr;
    uint64_t unattributed_calls; /* not measured and in no thread's figures; a reset zeroes it */
};

/* Code of a function besides the range at its entry, such as a cold part. */
struct hwp_range {
    hwp_ref next;
    hwp_ref function;
    uint64_t file_vaddr, size;
};

/* A time in which a function was patched, so that its calls were seen. A function that has no
 * interval was patched all along. Pauses are not taken out. */
struct hwp_interval {
    hwp_ref next;
    hwp_ref function;
    uint64_t start_ticks;
    uint64_t end_ticks; /* 0 while it lasts */
};

enum hwp_note_kind {
    HWP_NOTE_SKIPPED,   /* `subject` is a function that was not patched */
    HWP_NOTE_UNMATCHED, /* `subject` is a selector; void if any process of the run matched it */
    HWP_NOTE_MATCHED,   /* `subject` is a selector that matched in this process */
    HWP_NOTE_WARNING,   /* `text` alone: a bad setting, or data that was lost */
    HWP_NOTE_ANSWER,    /* `text` is what `hwprof why` found for the function `subject`, in JSON */
};

struct hwp_note {
    hwp_ref next;
    uint32_t kind;
    hwp_ref subject, text;
};

/* ---- Totals. ----
 *
 * A thread writes its own hwp_thread and all that hangs from it, with these exceptions. Commands
 * write `checkpoint` and the skip counters. The monitor writes `seen` and `name`. And a thread on
 * which a migrated fiber's call returns ends that call in the first thread's node and stats. */

/* Counts as their sources give them, before the probe's overhead and pauses are taken out. */
struct hwp_reading {
    uint64_t valid; /* mask */
    uint64_t raw[HWP_MAX_EVENTS];
};

/* What commands made of the gap since a thread's last reading; see common/control/window.h. */
struct hwp_checkpoint {
    uint64_t sequence;  /* odd while it is written */
    uint64_t control;   /* the control word that it leads to */
    uint64_t own_ticks; /* the reading that it follows */
    uint64_t missing;   /* mask of events that the command could not read */
    uint64_t credit[HWP_MAX_EVENTS], since[HWP_MAX_EVENTS];
};

enum hwp_thread_flags {
    HWP_THREAD_ENDED = 1,
    HWP_THREAD_REOPENINGS_SHIFT = 16, /* 16 bits that count how often its perf events began anew */
};

struct hwp_thread {
    /* The thread's last reading: raw, and as the figures count it. value[0] is never 0. The pair
     * of a HWP_PER_CALL event may be a millisecond older, and so lie before an open call's start.
     */
    uint64_t raw[HWP_MAX_EVENTS], value[HWP_MAX_EVENTS];
    hwp_ref next;
    uint32_t tid;
    uint32_t flags;
    uint32_t lives; /* above 1, it sums that many threads, and tid and name are the latest's */
    char name[16];
    uint64_t first_ticks;
    /* The control word that it last applied. When its generation is behind the header's, a reset
     * has voided all of its figures, except that each open call counts as one call. */
    uint64_t control;
    hwp_ref nodes, stats, stacks; /* lists */
    hwp_ref skip_counters;        /* hwp_skip_counter[header.skip_slots] */
    uint64_t software_counters[HWP_SOFTWARE_COUNTERS];
    uint64_t sequence;       /* odd while raw[1..], value[1..] or `control` change */
    uint64_t seen_sequence;  /* odd while `seen` is written */
    struct hwp_reading seen; /* read from outside the thread: by the monitor, or at exit */
    struct hwp_checkpoint checkpoint;
};

enum hwp_node_flags {
    HWP_NODE_RECURSIVE = 1, /* the function was already open on this thread */
    HWP_NODE_FOLDED = 2,    /* past the limits on paths: no `parent`, only a `caller` */
    /* Some of its unwound calls were ended only at a later event. Their values are upper bounds,
     * and the excess is missing from a caller's self. A reset clears it. */
    HWP_NODE_ENDED_LATE = 4,
    HWP_NODE_GO = 64, /* its calls belong to goroutines; see "Go" in docs/format.md */
};

/* As a node's start_time: its open call began in a pause, and is not yet among its `calls`. The
 * call counts once the gap since the thread's last reading is more than 0. */
#define HWP_START_PAUSED UINT64_MAX

/* The measured calls of one function by one path of measured callers, on one thread.
 *
 * An event's total is by_event[e].total, plus on_cpu_time for HWP_ON_CPU_AS_TIME. It includes
 * callees. A function's total sums its nodes that are not recursive; its self is the sum of all its
 * nodes less the nodes whose `caller` it is. */
struct hwp_node {
    uint64_t calls;      /* entries, open ones too */
    uint64_t start_time; /* thread.value[0] when its outermost open call began, or 0 */
    uint64_t on_cpu_time;
    hwp_ref next;
    hwp_ref parent;   /* a node that is older */
    hwp_ref function; /* hwp_function */
    hwp_ref caller;   /* hwp_function */
    hwp_ref stats;    /* hwp_function_stats */
    uint32_t flags;
    uint32_t inner_open; /* other open calls: inner ones of a folded node, and suspended ones */
    union {
        uint32_t open_missing;    /* mask of events that the open call lacks in part, once filled */
        uint32_t dormant_control; /* Go: the control word when the latest dormant call began */
    };
    /* by_event[e].start holds for HWP_PER_CALL events, and for the others when this equals
     * start_time. Otherwise they have not moved between the open call's start and the thread's
     * last reading. */
    union {
        uint64_t filled_time;
        uint64_t moved; /* Go: calls that went on in another thread's node; any thread adds to it */
    };
    uint64_t unwound; /* calls that ended without returning */
    union {
        uint64_t resumed; /* of those, the ones that returned after all; any thread may add to it */
        uint64_t dormant; /* Go: open calls that began in a pause, and are not yet in `calls` */
    };
    struct hwp_node_event {
        uint64_t total, start;
    } by_event[];
};

/* The waits between the polls of async instances. */
struct hwp_waits {
    uint64_t generation; /* the rest is void when this is behind the control word's */
    uint64_t begun;      /* instances that count as calls */
    uint64_t wait;       /* ticks, of waits that have ended */
    uint64_t self_wait;  /* of those in which no measured callee was waiting too */
};

/* Goes with each node of a HWP_FUNCTION_ASYNC. That node's `calls` are polls, and its totals are
 * those of the polls. Its `unwound`, its function's histograms and slowest calls, and the ring's
 * calls are of whole instances. A wait belongs to the node of the poll before it. */
struct hwp_async_node {
    hwp_ref next;
    hwp_ref node;
    struct hwp_waits own, foreign; /* written by the node's thread, and by all others */
    /* The instances that ended here, and their values by event. Void with `own`. */
    uint64_t ended;
    uint64_t ended_total[];
};

enum hwp_waiter_flags {
    HWP_WAITER_ON_CALLEE = 1,   /* a measured callee waits too */
    HWP_WAITER_PARTIAL = 2,     /* some of its earlier polls were not seen */
    HWP_WAITER_MAY_BE_GONE = 4, /* it can be dropped unseen */
};

enum { HWP_WAITERS = 127 };

/* The instances that are between two polls. */
struct hwp_waiters {
    hwp_ref next;
    uint32_t padding[3];
    struct hwp_waiter {
        hwp_ref node; /* or'ed with hwp_waiter_flags; 0 when unused */
        /* When this is behind the control word's, it counts as one call that waits since then. */
        uint32_t generation;
        uint64_t since; /* ticks from the header's `window_ticks`, less pauses */
    } items[HWP_WAITERS];
};

/* Values v below 64 have bucket v. Above, with s = floor(log2 v) - 5, it is 32 s + (v >> s).
 * Bucket b is element b % 32 of row b / 32, and the last bucket takes all that is larger. */
struct hwp_histogram {
    uint64_t min, max;      /* meaningless while it is empty */
    hwp_ref rows[HWP_ROWS]; /* each uint64_t[HWP_BUCKETS] */
};

enum hwp_call_flags {
    HWP_CALL_UNWOUND = 1,
    HWP_CALL_PREEMPTED = 2, /* its thread was switched out, but never because it blocked */
    HWP_CALL_DETAILED = 4,  /* of a slow call: it has no callees or arguments but its `details` */
};

struct hwp_slow_call {
    uint64_t end_ticks; /* 0 when unused or being replaced */
    uint64_t elapsed_ticks;
    hwp_ref node, stack;
    uint32_t flags, missing;
    uint64_t value[]; /* by event */
};

/* Under a budget, a call measured with odds of 1 in w also stands for w - 1 others. The skipped
 * calls cost about skipped * sum / weight, with a variance of about `square`. */
struct hwp_estimate {
    uint64_t weight;  /* of w - 1 */
    uint64_t samples; /* calls with w above 1 */
    struct hwp_estimate_event {
        uint64_t sum[2];    /* of (w - 1) x; 128 bits */
        uint64_t square[2]; /* of w (w - 1) x x; 128 bits, saturating */
    } by_event[];
};

/* Calls that the budget skipped. */
struct hwp_skip_counter {
    int64_t left; /* calls to skip before the control word is read again; commands zero it */
    uint64_t calls;
};

/* One function on one thread. An event's distribution over ended calls is by_event[e].histogram,
 * plus `on_cpu` for HWP_ON_CPU_AS_TIME, plus a zero for each call in `on_cpu` for
 * HWP_ON_CPU_ZERO. */
struct hwp_function_stats {
    hwp_ref next;
    hwp_ref function;
    hwp_ref slowest;     /* hwp_slow_call[HWP_SLOWEST], in no order; or 0, see `kept_calls` */
    hwp_ref estimate;    /* absent when every measured call is one that counts once */
    uint64_t unmeasured; /* entries that are in no node and no hwp_skip_counter */
    hwp_ref on_cpu;      /* hwp_histogram of the times of on-CPU calls */
    hwp_ref kept_calls;  /* a list of hwp_kept_call, in no order; see format_calls.h */
    struct hwp_stats_event {
        /* Ended calls that were counted in part. What was counted is in the totals; they are in
         * no histogram of this event. */
        uint64_t partial;
        hwp_ref histogram;
        uint32_t padding;
    } by_event[];
};

/* What a stack counts. A reader passes over a stack whose kind it does not know. */
enum hwp_stack_kind {
    HWP_STACK_CALLS,   /* measured calls of `node` */
    HWP_STACK_ON_CPU,  /* samples of a running thread */
    HWP_STACK_OFF_CPU, /* samples of a waiting thread; `detail` is its system call, or -1 */
    HWP_STACK_KIND_COUNT,
};

enum hwp_stack_flags {
    HWP_STACK_STARTS_AT_PC = 1, /* the first address is an instruction's, not a return address */
    HWP_STACK_CUT_SHORT = 2,    /* it is known not to reach the thread's start */
};

/* The calls or samples that had one native stack. Samples are in the header's list, and need
 * neither a measured call nor a hwp_thread. */
struct hwp_stack {
    hwp_ref next;
    hwp_ref node; /* the innermost open measured call's, or 0 */
    uint32_t depth;
    uint32_t weight;      /* each one counted stands for this many: the N of "one in N" */
    uint64_t calls;       /* or samples */
    uint64_t first_ticks; /* picks among modules that share addresses */
    uint16_t kind, flags;
    int32_t detail;
    uint32_t tid;        /* in the header's list: whose samples they are, or 0 for any thread's */
    uint32_t generation; /* in the header's list: void when behind the control word's */
    uint64_t words[];    /* totals by event, then `depth` addresses, innermost first */
};

/* ---- The ring ---- */

/* Holds records in the order in which their calls ended. Copy it, then check `sequence`. */
struct hwp_chunk {
    hwp_ref next;
    uint32_t fill;       /* bytes of `data` in the low half, calls in the high half */
    uint64_t sequence;   /* 0 while it is emptied; a later chunk has a larger one */
    uint64_t base_ticks; /* no record of it ended earlier */
    uint32_t generation; /* void when behind the control word's */
    hwp_ref previous;    /* the writer's own; a reader ignores it */
    uint8_t data[HWP_CHUNK_BYTES - 32];
};

/* A record is unaligned and starts with 32 bits: a node's hwp_ref, or'ed with its kind. The
 * header's `record_bytes` gives its length, or says that the number of further bytes comes next, in
 * LEB128. A reader skips a record whose kind it does not know, and bytes at the end of one that it
 * does.
 *
 * `end` is the low 32 bits of the ticks at the call's end, which is under 2^31 from the last record
 * of these six kinds (or base_ticks), either way. `elapsed` is raw, so a call spans end - elapsed
 * to end on the clock; the values by event have the probe's overhead taken out. */
enum hwp_record_kind {
    HWP_RECORD_ON_CPU,    /* end:32 elapsed:24 time:24 */
    HWP_RECORD_COUNTED,   /* on-CPU too: end:32 elapsed:32 time:32, 32 bits a HWP_PER_CALL event */
    HWP_RECORD_FULL,      /* end:32, then LEB128: elapsed - time, and a value by event */
    HWP_RECORD_MARKED,    /* as FULL, then LEB128: missing << 1 | unwound */
    HWP_RECORD_CLOCK,     /* no call and no node: ticks:64, from which the next `end` counts */
    HWP_RECORD_PREEMPTED, /* as FULL, for a call with HWP_CALL_PREEMPTED */
    /* No call. A poll has ended, and the records of its callees precede this. LEB128: the ticks at
     * which its instance began. The instance's own record ends with the ticks that it waited. */
    HWP_RECORD_POLL,
    /* No call and no node: id:64 of the goroutine that made the chunk's further calls of Go. */
    HWP_RECORD_GOROUTINE,
    HWP_RECORD_KIND_MASK = HWP_RECORD_KINDS - 1,
};

/* The sizes that this version writes, which are also the least that a recording may give. */
static inline struct hwp_section hwp_section_sizes(enum hwp_section_type type)
{
    static const struct hwp_section sizes[HWP_SECTION_KNOWN_COUNT] = {
        [HWP_SECTION_MODULES] = {sizeof(struct hwp_module), 0},
        [HWP_SECTION_FUNCTIONS] = {sizeof(struct hwp_function), 0},
        [HWP_SECTION_NOTES] = {sizeof(struct hwp_note), 0},
        [HWP_SECTION_THREADS] = {sizeof(struct hwp_thread), 0},
        [HWP_SECTION_CHUNKS] = {sizeof(struct hwp_chunk), 0},
        [HWP_SECTION_STACKS] = {sizeof(struct hwp_stack), sizeof(uint64_t)},
        [HWP_SECTION_INTERVALS] = {sizeof(struct hwp_interval), 0},
        [HWP_SECTION_RANGES] = {sizeof(struct hwp_range), 0},
        [HWP_SECTION_NODES] = {sizeof(struct hwp_node), sizeof(struct hwp_node_event)},
        [HWP_SECTION_FUNCTION_STATS] = {sizeof(struct hwp_function_stats),
                                        sizeof(struct hwp_stats_event)},
        [HWP_SECTION_HISTOGRAMS] = {sizeof(struct hwp_histogram), 0},
        [HWP_SECTION_SLOW_CALLS] = {sizeof(struct hwp_slow_call), sizeof(uint64_t)},
        [HWP_SECTION_ESTIMATES] = {sizeof(struct hwp_estimate), sizeof(struct hwp_estimate_event)},
        [HWP_SECTION_ASYNC_NODES] = {sizeof(struct hwp_async_node), sizeof(uint64_t)},
        [HWP_SECTION_WAITERS] = {sizeof(struct hwp_waiters), 0},
    };
    return sizes[type];
}

/* ---- Compact recordings ---- */

/* Follows the header of a recording with HWP_HEADER_COMPACT. */
struct hwp_compact {
    uint64_t body_offset, body_bytes; /* a zlib stream */
    uint64_t plain_bytes;             /* what it inflates to */
};

static inline unsigned hwp_bucket(uint64_t value)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(value | HWP_BUCKETS) - 5;
    uint64_t bucket = (uint64_t)shift * HWP_BUCKETS + (value >> shift);
    return bucket < (uint64_t)HWP_ROWS * HWP_BUCKETS ? (unsigned)bucket
                                                     : HWP_ROWS * HWP_BUCKETS - 1;
}

/* The least value in a bucket. */
static inline uint64_t hwp_bucket_low(unsigned bucket)
{
    if (bucket < 2 * HWP_BUCKETS)
        return bucket;
    return (uint64_t)(HWP_BUCKETS + bucket % HWP_BUCKETS) << (bucket / HWP_BUCKETS - 1);
}
