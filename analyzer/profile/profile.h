/* profile: any number of recordings, merged in memory. Every command reads this and not the files.
 *
 * A recording belongs to one process and is in that process's terms: clock ticks, its own numbering
 * of events, totals by thread and call path. A user asks about functions, over all threads and
 * processes, in nanoseconds. The steps from one to the other:
 * - load.c has analyzer/recording read each file into a checked snapshot.
 * - merge.c adds each process, and catalog.c gives one entry to each event, module and function.
 * - costs.c turns each thread's totals into total and self costs, estimates skipped calls, and
 *   marks the values that are only bounds. rows.c and tree.c sum them by function and by path.
 * - single_calls.c adds native stacks, slowest calls and open calls.
 * - notes.c, uncalled.c and optimised.c add what was not measured, and why.
 * - sample_merge.c adds the stack samples.
 * - measured_time.c works out for how long each function was measured.
 *
 * The ring is not loaded: records.h streams it. window.c subtracts two loads' snapshots and merges
 * the difference by the same steps.
 *
 * Only this folder writes to a profile, and only before it returns it. So any thread may read one,
 * and all that it points to lives until profile_free. Loading takes time in proportion to functions
 * and paths, never to calls or records. A value that was not counted is never stored as a counted
 * 0.
 *
 * Times are nanoseconds; instants count from profile.start_unix_ns. Arrays "by event" have
 * profile.event_count elements, event 0 is time-ns, and masks have bit e for event e. Strings are
 * never NULL ("" is none) unless a field says so. All but paths are valid UTF-8, yet they are the
 * profiled program's text and may hold control characters: see analyzer/util/text.h. */
#pragma once
#include "analyzer/profile/distribution.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/recording/parts.h"
#include "analyzer/recording/process_state.h"
#include "analyzer/recording/value.h"
#include "analyzer/util/amount.h"
#include "common/util/error.h"
#include "hwprof/format_calls.h"
#include "hwprof/format_waits.h"

#include <stdbool.h>

enum { PROFILE_MAX_EVENTS = 32, PROFILE_TIME = 0, PROFILE_SLOWEST = HWP_SLOWEST };

enum profile_unit { PROFILE_UNIT_COUNT, PROFILE_UNIT_NS, PROFILE_UNIT_BYTES };

struct profile_event {
    const char *name;
    bool available; /* in at least one process; otherwise no metric of it is `counted` */
    const char *reason, *remedy; /* why not, or why some calls were counted in part */
    bool incomplete;             /* some process could not see all that it should count */
    const char *method;
    enum profile_unit unit;
    enum hwp_source source;
    bool user, kernel;                 /* the modes that any process counted */
    uint64_t probe_inner, probe_noise; /* as in hwp_event; the largest of any process */
};

/* What a total leaves out. */
enum profile_gap {
    PROFILE_GAP_UNMEASURED = 1, /* calls that were only counted */
    PROFILE_GAP_PARTIAL = 2,    /* measured calls that lack the event, in part or whole */
    PROFILE_GAP_OPEN = 4,       /* what an open call has cost since its last reading */
    PROFILE_GAP_RESUMED = 8,    /* the rest of a call that went on elsewhere, as a fiber's may */
    PROFILE_GAP_UNSEEN = 16,    /* what an `incomplete` event cannot see */
};

/* One event in one row. Show nothing of it, least of all 0, unless it is `counted`, and show it
 * with the mark that bound.h gives it. */
struct profile_metric {
    bool counted;
    bool estimated;        /* `total` and `self` include an estimate for the skipped calls */
    bool within_noise;     /* a typical call is no larger than the probe's own error */
    bool lower_bound;      /* `total` leaves out some calls, some time or an allocator */
    uint8_t gaps;          /* a mask of profile_gap, which says what */
    bool upper_bound;      /* in a window, `total` includes some of an open call's earlier cost */
    bool self_upper_bound; /* `self` may include callees whose calls were only counted */
    bool ended_late;       /* some calls include what followed an unseen jump */
    bool began_early;      /* its function has PROFILE_EARLY */
    bool self_lower_bound; /* `self` lacks what such callees include */
    uint64_t total;        /* with callees and open calls so far; recursion counts once */
    uint64_t self;         /* less measured callees */
    double margin;         /* half of the 95% interval of an estimated `total`; NaN if unknown */
    uint64_t partial;      /* measured calls that `total` lacks in part or whole */
    double mean;           /* of `ended` */
    struct distribution ended;
    uint64_t stood_for; /* the skipped calls in `ended`, for which its sampled calls stand */
    /* How far `total` and `self` may be off: the probe's noise in each measured callee's call. */
    uint64_t total_error, self_error;
    uint64_t call_error; /* the same for one call, on average */
};

static inline uint64_t metric_measured_calls(const struct profile_metric *metric)
{
    return amount_less(metric->ended.calls, metric->stood_for);
}

/* What a function did, on one thread or on all. */
struct profile_row {
    uint64_t calls, open, unwound, measured;
    uint64_t polls;         /* of an async function; else 0 */
    uint64_t wait_ns;       /* the part of its time between polls */
    uint64_t skipped_calls; /* calls that the budget left unmeasured */
    uint64_t open_age_ns;   /* how long before the load, or the process's end, the stalest reading
                             * of an open call was taken */
    struct profile_metric *metrics; /* by event */
};

/* A file, however many processes mapped it. */
struct profile_module {
    size_t index;
    const char *path, *build_id;
    uint64_t load_bias, start, end; /* in the first process that had it */
    /* Where `path` leads through links: as the samples have it, or else on this machine; or NULL.
     */
    const char *real_path;
};

/* One process, or the sum of ended ones that were folded together. */
struct profile_process {
    size_t index;
    const char *path;
    const char *program, *command, *host, *selectors;
    uint32_t pid, parent_pid; /* `pid` is 0 in a sum */
    uint64_t folded;          /* in a sum, how many processes it holds; else 0 */
    uint64_t run_id;          /* of its save, if it comes from one */
    enum process_state state;
    bool is_child;           /* of another process of its run */
    bool attached;           /* hwprof attached to it, or to an ancestor */
    bool paused, was_paused; /* now, and at any time since its last reset */
    uint32_t generation;     /* how often it was reset */
    uint32_t budget_ppm;
    uint32_t events;           /* mask of those that it counted */
    uint64_t start_ns, end_ns; /* from its start or last reset, to its end or last sign of life */
    uint64_t active_ns;        /* that span less pauses */
};

struct profile_thread {
    size_t index; /* its number in reports: threads are in the order of their first measured call */
    const struct profile_process *process;
    uint32_t tid;
    uint32_t lives; /* above 1, it sums that many threads, and tid and name are the latest's */
    const char *name;
    bool ended;
};

/* One function on one thread. */
struct profile_thread_row {
    const struct profile_thread *thread;
    struct profile_row row;
};

/* A return address: look up the byte before it. */
struct profile_frame {
    const struct profile_module *module; /* NULL when it lay in none */
    uint64_t file_vaddr;                 /* the address itself when there is no module */
};

/* The calls of one path on one thread that had their native stack taken, and had this one. */
struct profile_stack {
    const struct profile_node *node;
    const struct profile_thread *thread;
    uint64_t calls;
    uint32_t weight;  /* each call stands for this many; `calls` and `totals` are not scaled */
    uint64_t *totals; /* by event, with callees */
    struct profile_frame *frames; /* innermost first, from the function's caller on */
    size_t depth;
};

/* What --arg kept of a call. */
struct profile_argument {
    const char *spec; /* as typed, less its format unless that tells two apart: "arg1", "c->cmd" */
    struct value value;
};

/* The calls that one slow call made by one path of measured functions. */
struct profile_callee {
    const char *name;
    const struct profile_function *function; /* NULL if it has no row, as may be in a window */
    uint32_t depth;                          /* 0 for a direct callee */
    uint32_t counted;                        /* mask of the `values` that are whole */
    uint64_t calls;
    uint64_t *values; /* by event: of all those calls, with their own callees */
};

/* What is known of a slow call, and not of a record of the ring. */
struct profile_call_details {
    uint32_t pid, tid; /* also where its thread stands for many; 0 if unknown */
    const struct profile_argument *arguments;
    const struct profile_callee *callees; /* depth first; those of one caller by falling time */
    size_t argument_count, callee_count;
    bool lacks_calls; /* the callees' figures are lower bounds, and some callees may be missing */
    bool lacks_paths; /* the paths with the least time are left out */
};

/* The waits of one slow call that had the same kind, lock or file, and stack. */
struct profile_wait {
    enum hwp_wait_kind kind;
    uint32_t flags;      /* hwp_wait_flags */
    int32_t system_call; /* or -1 */
    uint64_t ns, count;
    const struct profile_node *node; /* of the innermost measured call, or NULL */
    uint64_t lock_address;           /* or 0 */
    struct profile_frame lock;       /* the same address, in its module if it is in one */
    const char *file;                /* may be empty; begins with "..." if it is cut */
    struct profile_frame *frames;    /* the waiter's innermost, from the system call on */
    size_t depth;
};

/* One ended call: a record of the ring, or one of a function's slowest. */
struct profile_call {
    const struct profile_thread *thread;        /* has the tid, and its process the pid */
    const struct profile_node *node;            /* the function and the path to it */
    const struct profile_stack *stack;          /* only some of the slowest calls have one */
    const struct profile_call_details *details; /* NULL unless it is one of the slowest */
    uint64_t start_ns, end_ns; /* on the clock, so a callee lies within its caller */
    uint64_t goroutine;        /* Go's id, or 0; known only in a record */
    uint32_t counted;          /* mask of the `values` that are whole */
    bool unwound;
    bool is_poll;                        /* see records_include_polls */
    uint64_t wait_ns;                    /* between its polls; known only in a record */
    bool preempted;                      /* it was switched out, but never blocked */
    uint64_t values[PROFILE_MAX_EVENTS]; /* with callees, less the probe's overhead */
    const struct profile_wait
        *waits; /* only in the slowest calls: the longest few, longest first */
    size_t wait_count;
};

/* Why a machine function's figures are not those of the source function that it is named for. */
enum profile_caveat {
    PROFILE_INLINED, /* it has inlined copies, so its calls and totals are lower bounds */
    PROFILE_SHARED,  /* other functions have the same code, so they are upper bounds */
    PROFILE_BUDGET,  /* the budget left some calls uncounted, so they are lower bounds */
    PROFILE_EARLY,   /* a coroutine's calls may begin before its body does: upper bounds */
    PROFILE_CAVEAT_COUNT,
};

/* For how long a function's calls were seen, in any process. Divide by it for a rate. */
struct profile_measured_time {
    uint64_t ns;      /* at most profile.active_ns */
    bool is_partial;  /* it was out of the selection for a time that matters */
    bool upper_bound; /* `ns` may include pauses */
};

struct profile_function {
    size_t index;
    const char *name, *symbol;
    const struct profile_module *module; /* NULL for a region */
    uint64_t file_vaddr;
    uint32_t size;
    bool entry_only;
    /* An async function or a coroutine. A call is one instance, whose time runs from its first poll
     * to its end. So its calls overlap on a thread, and may outlast their caller's. */
    bool is_async;
    bool is_go;         /* its calls are on the thread that stands for its process's goroutines */
    bool shows_polls;   /* one whose polls could not be joined: each is a call */
    const char *reason; /* why all or some of its calls are not measured */
    const char *caveats[PROFILE_CAVEAT_COUNT]; /* a sentence for each that applies, else NULL */
    struct profile_measured_time measured_for;
    struct profile_row row;
    struct profile_thread_row
        *thread_rows; /* by thread index; calls on no known thread are in `row` only */
    size_t thread_row_count;
    struct profile_call *slowest; /* slowest first, at most PROFILE_SLOWEST */
    size_t slowest_count;
    size_t kept_count; /* `slowest` goes on to this many, at most HWP_KEPT_CALLS */
    /* In a profile from profile_by: it stands for the calls in which that argument had that value.
     * Otherwise the spec is NULL. */
    struct profile_argument by;
    bool lacks_calls; /* some calls with that value may be in another row, or in none */
};

/* One path of measured functions, over all threads and processes. Over a function's nodes, `calls`
 * and `self` add up to its row's, and so does `total` over those that are not `recursive`. Calls
 * that were not measured are divided among the paths of those that were. */
struct profile_node {
    size_t index;
    const struct profile_function *function;
    const struct profile_node *parent;      /* NULL at the top */
    const struct profile_node *first_child; /* by falling time */
    const struct profile_node *next_sibling;
    uint32_t depth; /* 0 at the top */
    bool recursive;
    bool folded; /* at the top only because its path was past the limits */
    uint64_t calls, open;
    uint32_t counted; /* mask */
    uint32_t lower_bound, upper_bound, self_lower_bound,
        self_upper_bound;               /* masks; these and the errors are as in a metric */
    uint64_t *total, *self;             /* by event */
    uint64_t *total_error, *self_error; /* by event */
};

struct profile_skip {
    const char *name, *reason;
    bool is_selector; /* one that matched nothing, and not a function that could not be patched */
    bool is_optimised_away; /* it is inlined everywhere, or `counted_as` has its code */
    const char *counted_as; /* the function that shares its code and has its calls, or NULL */
};

/* What `hwprof why` left in its recording. `json` is unchecked; docs/format.md lists its keys. */
struct profile_answer {
    const char *function, *json;
};

struct profile {
    struct profile_event events[PROFILE_MAX_EVENTS];
    size_t event_count;
    uint64_t start_unix_ns;    /* the start of the earliest process */
    uint64_t start_ns, end_ns; /* over all processes */
    uint64_t active_ns;        /* the time in which any process was recorded, less pauses */

    /* In each of these, element i has `index` i. */
    struct profile_process **processes; /* by their start */
    struct profile_thread **threads;
    struct profile_module **modules;
    struct profile_function **functions; /* those that were called, by falling time */
    struct profile_node **nodes;         /* depth first, so a parent precedes its children */
    size_t process_count, thread_count, module_count, function_count, node_count;
    const struct profile_node *first_root;

    struct profile_stack **stacks;
    struct profile_skip *skipped;
    const char **warnings; /* the library's, and what was folded or lost, as sentences */
    const char *unread;    /* a warning that a file of the target is left out, or NULL */
    /* Functions that were named exactly, patched and never called. They have no `row`. */
    struct profile_function **uncalled;
    struct profile_answer *answers;
    size_t stack_count, skipped_count, warning_count, uncalled_count, answer_count;
    /* The one sentence that says in which modules inlined copies cannot be told, or NULL. */
    const char *inlining_unknown;
    /* Each path's outermost open call on each thread, callers first, with its values so far. It
     * ends at the thread's last reading. Its start is worked out from its time, so it may be late.
     */
    struct profile_call *open_calls;
    size_t open_call_count;
    uint64_t ring_records, ring_overwritten;
    bool ring_overflowed; /* known also when records were not counted */

    const struct samples *samples; /* see samples.h; NULL if nothing was sampled */

    struct profile_store *store; /* private */
};

/* Is told how far long work has come: `done` of `total` in the step that `label` names. A NULL
 * label means that the work has ended. */
typedef void profile_progress(const char *label, uint64_t done, uint64_t total);

struct profile_options {
    /* Only threads that one of these comma-separated items names: a number as in reports, a tid,
     * or a glob on the name. Threads keep their numbers. NULL is all. */
    const char *threads;
    /* For a folder that is followed: leave out, with a warning, files that are gone or cannot be
     * read, and give an empty profile when none is left. */
    bool lenient;
    struct target_filter filter;
    /* Appends the files to load, in the place of the paths and the filter; may be NULL. */
    void (*list)(const void *context, struct paths *files);
    const void *list_context;
    profile_progress *progress; /* for the load, and later for records.h; may be NULL */
    unsigned parts; /* a mask of recording_part; 0 is totals only, the cheapest way to poll */
};

/* Each path is a recording, a folder of them or a pid; with none, it is the newest run here. A
 * process that is named twice counts once. There may be no process, as after a reset. NULL
 * `options` load all parts. The caller frees *result. */
int profile_load(struct profile **result, char *const *paths, size_t path_count,
                 const struct profile_options *options, struct error *err);

/* The same, but one profile for each run, oldest first. The caller frees each, and the array. */
int profile_load_runs(struct profile ***runs, size_t *run_count, char *const *paths,
                      size_t path_count, const struct profile_options *options, struct error *err);

/* One profile for each process or sum that options->list gives, oldest first. It is lenient. The
 * caller frees each, and the array. */
struct profile **profile_load_each(size_t *count, const struct profile_options *options);

/* What happened between two loads, as a new profile that outlives them both. A process that is new
 * or was reset in between gives all that `later` has of it. A call that was already open adds
 * what it cost in between and is `open` while it lasts, but is not among the `calls`: so a row may
 * have costs and no calls. */
struct profile *profile_window(const struct profile *earlier, const struct profile *later);

/* A profile of a snapshot from sample_file_snapshot, whose reference it takes over. `threads` is as
 * in profile_options. */
struct snapshot;
struct profile *profile_of_samples(struct snapshot *samples, const char *threads);

void profile_free(struct profile *profile); /* takes NULL */

/* ---- Queries ---- */

/* The variable that a user raises to keep more records of single calls. */
const char *profile_ring_setting(const struct profile *profile);

/* With each that was folded into a sum. */
uint64_t profile_count_processes(const struct profile *profile);

/* "nginx (pid 812)", or "nginx (30 ended processes)". The caller frees it. */
char *profile_name_process(const struct profile_process *process);

/* The index of an event, by its name or an alias in any letter case, or -1. */
int profile_find_event(const struct profile *profile, const char *name);

/* Whether it is one of Go's events, which `why` has to ask for before it knows the program's
 * language, and no function is Go's. */
bool profile_event_is_needless(const struct profile *profile, size_t e);

/* The error for a name that profile_find_event does not know. */
int profile_refuse_event(const struct profile *profile, const char *name, struct error *err);

/* As profile_find_event, for what a user typed: fails with a near miss, or with why it was not
 * counted. */
int profile_require_event(const struct profile *profile, const char *name, struct error *err);

struct selectors;
bool profile_function_is_picked(const struct profile_function *function,
                                const struct selectors *selectors);

/* The functions that `selectors` match, in the profile's order. The caller frees the array.
 * Fails when there is none, with a near miss or the reason it was skipped. */
int profile_select(const struct profile *profile, const char *selectors,
                   const struct profile_function ***functions, size_t *count, struct error *err);
