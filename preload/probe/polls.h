/* polls: joins the polls of a Rust future, or the resumptions of a C++ coroutine, into one call.
 *
 * A poll is an ordinary frame on its thread's shadow stack, marked FRAME_POLL. So its callees have
 * their paths, and its node has its counters. The body's argument is the address of its state,
 * which names the *instance* (instances.h). An instance sums its polls and the waits between them,
 * and is recorded as one call when it ends (instance_totals.h).
 *
 *                  begins                       completes               is dropped
 *     Rust         its state is 0 at a poll     its state is 1 after    its drop glue runs, its
 *                                               a poll                  memory is freed, or a new
 *                                                                       instance has its address
 *     C++          at its first resumption, or  the frame's first word  its destroy function runs
 *                  in its ramp, if it does not  is null, or the frame
 *                  start suspended              is freed in a poll
 *
 * Rust polls an instance on one thread at a time, and the instance outlives the poll. C++ promises
 * neither: once a coroutine has suspended, it may be resumed, finished and freed, by any thread,
 * before the resumption that suspended it returns. So coroutines.c works under the lock of the
 * instance's list, and reads a frame only while no other has touched it. A coroutine may also pass
 * control straight to another. Its poll then ends there, which is why all other bodies of its
 * module are watched (poll_watch.c).
 *
 * Unless it says otherwise, each function here needs a claimed thread, and acts at its last
 * reading. */
#pragma once
#include "preload/probe/hook.h"
#include "preload/probe/instances.h"
#include "preload/recording/call.h"

struct walk_origin;

/* The states of a Rust future. */
enum { RUST_UNRESUMED, RUST_RETURNED, RUST_PANICKED, RUST_FIRST_SUSPENSION };

/* In the state of gcc's coroutine; see coroutines.c. */
enum { GCC_DESTROYS = 1, GCC_INITIAL_SUSPENSION = 2 };

static inline bool polls_is_rust(const struct site *site)
{
    return site->async.kind == ASYNC_RUST_BODY;
}

/* ---- poll_fast_path.c ---- */

/* Whether polls can take their fast path under these settings. */
bool polls_can_be_fast(const struct probe *probe);

/* What a site is cached under among a thread's paths. The ordinary fast paths must not find polls.
 */
static inline const struct site *polls_cache_key(const struct site *site)
{
    return async_is_polled(site->async) ? (const struct site *)&site->async : site;
}

/* As probe_enter, for arch_enter_poll. The thread is not claimed. */
uintptr_t polls_enter(struct site *site, struct registers *registers);

/* Whether polls_exit can end the top frame. Where polls have no fast path, this does not branch on
 * the frame, since calibration measures it. */
static inline bool polls_top_is_fast(const struct thread *thread)
{
    return thread->probe->polls.are_fast && thread->top->flags == FRAME_POLL;
}

/* As probe_exit_slow. */
uintptr_t polls_exit(struct registers *registers, struct thread *thread, uint64_t now);

/* ---- polls.c ---- */

/* Finds or begins the instance of a poll that is about to get the frame above the top one. */
void polls_join(struct thread *thread, struct site *site, const struct registers *registers,
                const struct table_entry *path);

/* In the place of frames_record. */
void polls_end(struct thread *thread, const struct frame *frame, struct call *poll,
               const struct walk_origin *origin);

/* Ends, as dropped, the waiting instances that start within `size` bytes at `address`. */
void polls_drop(struct thread *thread, uintptr_t address, size_t size);

/* For both languages' code. Counts the instance that a poll begins. Returns the mask of events that
 * it lacks, if it ran before it was first seen. */
uint32_t polls_count_instance(struct thread *thread, struct frame *frame, bool has_run);

/* The end of a poll that has no record, after which the instance ends if `is_done`. */
void polls_end_alone(struct thread *thread, const struct frame *frame, struct call *poll,
                     const struct walk_origin *origin, bool is_done);

/* Ties the callees that ended in a poll to its instance, which goes on. */
static inline void polls_claim_callees(struct thread *thread, const struct frame *frame,
                                       const struct call *poll, uint64_t start_ticks)
{
    if (ring_fill(thread->ring.chunk) != frame->poll.ring_fill)
        ring_add_poll(&thread->ring, poll, start_ticks);
}

/* Tells the poll around it that an instance has suspended. */
static inline void polls_tell_caller(const struct thread *thread)
{
    enum { CALLERS_SEARCHED = 8 };
    struct frame *caller = thread->top;
    for (int i = 0; i < CALLERS_SEARCHED && caller > thread->frames; i++, caller--)
        if (caller->flags & FRAME_POLL) {
            caller->poll.awaits_callee = true;
            return;
        }
}

static inline unsigned polls_state(const struct site *body, uintptr_t address)
{
    const void *field = (const char *)address + body->async.state_offset;
    return body->async.state_bytes == 1 ? *(const uint8_t *)field : *(const uint16_t *)field;
}

static inline struct poll_place polls_place(struct thread *thread, const struct frame *frame)
{
    return (struct poll_place){thread, frame->function, frame->node, frame->node_ref};
}

/* ---- coroutines.c ---- */

/* Whether the top frame is a coroutine's poll that is over, now that the body of the frame at
 * `address` is entered. The thread need not be claimed. */
bool coroutines_top_is_over(const struct thread *thread, const struct registers *registers,
                            uintptr_t address);

/* Ends such polls. If they alone reached the body by a tail call, it gets their return address. */
void coroutines_hand_over(struct thread *thread, struct registers *registers);

/* Whether a call of a body or a ramp is a poll. It is not when it destroys a frame, belongs to the
 * ramp's poll, or is known to run none of the body. */
bool coroutines_admit(struct thread *thread, struct site *site, const struct registers *registers);

/* What coroutines_admit would make of a call, if it takes no reading to tell. */
enum admission { ADMIT_AS_POLL, ADMIT_UNMEASURED, ADMIT_SLOWLY };
enum admission coroutines_admit_fast(struct thread *thread, struct site *site, uintptr_t address);

/* Whether a call of the body goes on with the instance that waits in this frame, if one does. */
static inline bool coroutines_is_under_way(const struct site *body, uintptr_t address)
{
    unsigned state = body->async.state_bytes ? polls_state(body, address) : 0;
    return body->async.kind == ASYNC_GCC_BODY
               ? state > GCC_INITIAL_SUSPENSION && !(state & GCC_DESTROYS)
               : state || !body->starts_suspended;
}

/* Whether a frame that can be read has yet to reach its final suspension. */
static inline bool coroutines_can_resume(const struct site *body, uintptr_t address)
{
    uintptr_t word = __atomic_load_n((const uintptr_t *)address, __ATOMIC_RELAXED);
    return arch_plain_address(word) == body->module->load_bias + body->file_vaddr;
}

/* As polls_join and polls_end. */
void coroutines_join(struct thread *thread, struct frame *frame);
void coroutines_end(struct thread *thread, const struct frame *frame, struct call *poll,
                    const struct walk_origin *origin);

/* The ramp in the top frame has made its coroutine's frame here. */
void coroutines_place_frame(struct thread *thread, uintptr_t address);

/* The coroutine's frame at `address` is about to be destroyed, or freed. */
void coroutines_finish(struct thread *thread, uintptr_t address, bool is_freed);

/* ---- poll_watch.c ---- */

/* The hook for a function with a role for which async_is_watched. */
const struct hook *poll_watch_hook(struct async_role role);
