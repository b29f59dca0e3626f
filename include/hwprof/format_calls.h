/* format_calls: what a recording holds of its slowest calls, and of the values of arguments; see
 * format.h. */
#pragma once
#include "hwprof/format.h"

enum {
    HWP_KEPT_CALLS = 20, /* for each function and thread, and as many again for a window */
    HWP_CALLEES = 48,    /* paths below one slow call */
    HWP_ARGUMENTS = 6,   /* of one function */
    HWP_SPEC_BYTES = 96, /* with the NUL */
    HWP_STRING_BYTES = 256,
    HWP_VALUES = 128, /* that get a row of their own, for each argument and thread */
};

/* A value is a string whose first byte gives its kind. A word is in hexadecimal. */
enum hwp_value_kind {
    HWP_VALUE_SIGNED = 'i', /* a word, extended to 64 bits */
    HWP_VALUE_UNSIGNED = 'u',
    HWP_VALUE_HEX = 'x',
    HWP_VALUE_BOOLEAN = 'b',
    HWP_VALUE_FLOAT = 'f',  /* a word, which holds the bits */
    HWP_VALUE_DOUBLE = 'd', /* likewise */
    /* The program's bytes. NUL is written as 1, 1, and the byte 1 as 1, 2. */
    HWP_VALUE_STRING = 's',
    HWP_VALUE_CUT_STRING = 'c',  /* likewise, the start of a longer string */
    HWP_VALUE_BAD_POINTER = '!', /* a word: the address that could not be read, or 0 for NULL */
    HWP_VALUE_FORBIDDEN = '-',   /* a seccomp filter forbids every safe way to read memory */
    HWP_VALUE_UNKNOWN = '?',     /* the call began unseen, or did not return */
    HWP_VALUE_OTHERS = '*',      /* stands for all values that have no row of their own */
};

/* The most that a value takes, with its NUL. */
enum { HWP_VALUE_BYTES = 2 * HWP_STRING_BYTES + 2 };

/* One of the slowest calls of a function on a thread. A hwp_slow_call follows it, whose `end_ticks`
 * also guards all that this refers to. */
struct hwp_kept_call {
    hwp_ref next;
    hwp_ref details; /* hwp_call_details, or 0 */
    hwp_ref waits;
    uint32_t padding;
    uint64_t goroutine; /* Go's id, or 0 */
};

/* The calls of one path of measured functions below a slow call. */
struct hwp_callee {
    hwp_ref function;
    uint16_t parent;  /* one more than the index of an earlier callee, or 0 for the call itself */
    uint16_t missing; /* mask of events that some of the calls lack */
    uint64_t calls;
    uint64_t value[]; /* by event, with their own callees */
};

enum hwp_details_flags {
    HWP_DETAILS_LACK_CALLS = 1, /* the callees' figures are lower bounds, and some may be missing */
    HWP_DETAILS_LACK_PATHS = 2, /* the paths with the least time are left out */
};

/* The callees follow it, and then for each argument two strings: its spec and its value. */
struct hwp_call_details {
    uint32_t capacity; /* bytes, with these fields; it never changes */
    uint32_t flags;
    uint32_t callee_count, argument_count;
};

enum {
    HWP_DETAILS_BYTES_MAX = 16 << 10,
};

static inline uint64_t hwp_callee_bytes(uint64_t event_count)
{
    return sizeof(struct hwp_callee) + event_count * sizeof(uint64_t);
}
