/* state: the probe's per-session state, and its callbacks into the layers above. */
#pragma once
#include "preload/code/module_map.h"
#include "preload/code/site.h"
#include "preload/counters/counters.h"
#include "preload/probe/argument_values.h"
#include "preload/recording/call.h"

struct thread;
struct walk_origin;

struct probe_ops {
    /* Gives the child of a fork a session of its own. Returns false when that cannot be done now.
     */
    bool (*adopt_child)(void);
    /* Arranges for thread_end to be called as the calling thread ends. */
    void (*watch_thread)(struct thread *thread);
    /* The unwinder to assume when the one that is running has no symbols. Its members are 0 if
     * there is none. */
    const struct unwinder *(*usual_unwinder)(void);
    /* Takes the probe off a function, if that is safe. The claimed thread is entering it, which
     * keeps its module loaded. Returns false if it is worth asking again later. */
    bool (*take_off)(struct thread *thread, struct site *site);
};

/* What the fast path of polls adds to their time; see session/calibrate_polls.h. */
struct poll_overheads {
    uint64_t inner_ticks,
        outer_ticks;            /* of each poll: between its two readings, and outside them */
    uint64_t first_inner_ticks; /* in the place of inner_ticks, for an instance's first */
    uint64_t lone_ticks, joined_ticks; /* of an instance itself, with one poll and with more */
};

struct probe {
    struct recording *recording;
    struct counters *counters;
    const struct probe_ops *ops;
    arch_stub *stub; /* of measured functions */
    /* With HWPROF_STACKS: takes the stack of a call that has ended, and sets call->stack. */
    void (*take_stack)(struct thread *thread, struct call *call, const struct walk_origin *origin);
    struct thread *threads; /* all that have made a measured call, newest first */
    uint32_t thread_count, live_count;
    uint32_t value_row_count; /* see value_rows.h */
    struct values_pool values_pool;
    struct abandoned_call *abandoned; /* see late_returns.h */
    struct instances *instances;      /* see instances.h */
    struct fast_polls {
        bool are_fast;                      /* a site has arch_enter_poll for its stub */
        struct poll_overheads overheads[2]; /* of C++, and of Rust */
    } polls;
};

/* The current session's probe. In PHASE_FORKED it is still the parent's. */
extern struct probe *probe_current;
