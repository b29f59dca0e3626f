/* async_role: the part that a patched function plays in Rust's async functions or C++'s coroutines.
 * The planner works it out (common/plan/bodies.h), and the probe acts on it
 * (preload/probe/polls.h). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum async_kind {
    ASYNC_NONE,
    ASYNC_UNJOINED, /* a body whose instances cannot be told apart: each poll counts as a call */

    /* Bodies. `argument` is the address of the instance's state. */
    ASYNC_RUST_BODY,
    ASYNC_GCC_BODY,
    ASYNC_CLANG_BODY,
    /* The function that makes a coroutine's frame, and may run it to its first suspension. It is
     * counted as its body. */
    ASYNC_RAMP,

    /* Watched and not measured, for what they tell about instances. */
    ASYNC_OTHER_BODY, /* of a coroutine that is not selected */
    ASYNC_DESTROY,    /* of a coroutine's frame */
    ASYNC_DROP,       /* Rust's drop glue for a future */
    ASYNC_DEALLOC,    /* Rust's, with an address and a size */
    ASYNC_NEW,
    ASYNC_DELETE,
};

enum async_flags {
    /* A body: no suspension point was optimised away, so state 0 is the initial one; without a
     * state, that is the only one. A ramp: it only makes the frame, and runs none of the body. */
    ASYNC_STARTS_SUSPENDED = 1,
    /* clang's body: its ramp counts as a poll, but may run none of the body. */
    ASYNC_MAY_BEGIN_EARLY = 2,
    ASYNC_STARTS_AT_ONCE = 4, /* a ramp whose initial suspension is std::suspend_never */
};

struct async_role {
    uint8_t kind, flags;
    uint8_t argument;
    uint8_t state_bytes; /* of the field that says where the body goes on; 0 if it is not known */
    uint32_t state_offset;
};

static inline bool async_is_body(struct async_role role)
{
    return role.kind >= ASYNC_RUST_BODY && role.kind <= ASYNC_CLANG_BODY;
}

static inline bool async_is_polled(struct async_role role)
{
    return async_is_body(role) || role.kind == ASYNC_RAMP;
}

static inline bool async_is_watched(struct async_role role)
{
    return role.kind >= ASYNC_OTHER_BODY;
}
