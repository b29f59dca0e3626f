/* format_waits: what a recording holds of the time that calls spend off the CPU; see format.h. */
#pragma once
#include "hwprof/format.h"

/* The `detail` of an event of HWP_SOURCE_WAIT. A recording has all of them or none, and they add up
 * to the time off the CPU.
 *
 * In a hwp_reading, the run queue's count is one more than the thread's ticks on the run queue, or
 * 0 if those are not known. Any other is 1 if the thread has blocked for that kind since its
 * previous reading, and else 0. See window_gap. */
enum hwp_wait_kind {
    HWP_WAIT_LOCK,
    HWP_WAIT_DISK,
    HWP_WAIT_NET,
    HWP_WAIT_SLEEP,
    HWP_WAIT_RUN_QUEUE,
    HWP_WAIT_OTHER,
    HWP_WAIT_KINDS,
};

/* A thread's software_counters[HWP_COUNTER_WAITING] tells of the system call that it is in. */
enum {
    HWP_COUNTER_WAITING = HWP_SOFTWARE_COUNTERS - 1,
    HWP_WAITING_KIND_MASK = 0xff,
    HWP_WAITING = 0x100,               /* without it, the thread is in no call that may wait */
    HWP_WAITING_BY_DESCRIPTOR = 0x200, /* the descriptor's type gives the kind instead */
    HWP_WAITING_DESCRIPTOR_SHIFT = 32,
};

enum {
    HWP_SLOW_WAITS = 4, /* kept for each slow call */
    HWP_WAIT_DEPTH = 12,
    HWP_WAIT_FILE_BYTES = 96,
};

enum hwp_wait_flags {
    HWP_WAIT_FILE_CUT = 1,    /* `file` is only the end of the path */
    HWP_WAIT_PAGE_FAULTS = 2, /* it waited in major page faults */
    HWP_WAIT_CHANNEL = 4,     /* a goroutine waited for a channel, or in a select */
};

/* The waits of one slow call that had the same kind, lock or file, and stack. A hwp_kept_call's
 * `waits` leads to HWP_SLOW_WAITS of them, longest first. */
struct hwp_wait {
    uint64_t ticks; /* 0 when unused; without the time on the run queue that followed */
    uint64_t lock;  /* the address of the futex or of Go's semaphore, or 0 */
    uint32_t count;
    hwp_ref node;        /* of the innermost measured call, or 0 */
    int32_t system_call; /* or -1 */
    uint8_t kind, flags;
    uint16_t depth;
    uint64_t stack[HWP_WAIT_DEPTH]; /* return addresses, innermost first */
    char file[HWP_WAIT_FILE_BYTES]; /* a path that ends with NUL; may be empty */
};
