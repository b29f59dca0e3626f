/* call_details: what the probe records of a call beside its figures: the values of its arguments,
 * and for one of the slowest calls its callees too.
 *
 *     argument_values.h   takes the values, at the entry and at the return
 *     value_rows.h        counts the call under each of its values, for `report --by`
 *     callees.h           finds a slow call's callees
 *     recording/slow_calls.h   keeps a slow call with all of that
 *
 * A function with arguments takes the slow path at both ends, unless it has just one integer in a
 * register: without perf events, a variant of the fast path keeps that in the frame. Other
 * functions pay nothing. The caller has claimed the thread. */
#pragma once
#include "preload/probe/argument_values.h"
#include "preload/probe/call_tree.h"

static inline bool site_has_arguments(const struct site *site)
{
    return site->arguments && site->arguments->plan.count;
}

/* In the path cache, so that only the variant that keeps a word finds such a site's paths. */
static inline const struct site *call_details_cache_key(const struct site *site)
{
    return (const struct site *)&site->arguments;
}

/* For a site whose arguments are one word. Returns the frame's flag for it. */
static inline uint32_t call_details_take_word(struct frame *frame, const struct site *site,
                                              const struct registers *registers)
{
    const struct site_arguments *arguments = site->arguments;
    frame->word =
        arch_argument(registers, arguments->plan.items[0].value.number) & arguments->word_mask;
    return FRAME_WORD;
}

/* Takes the arguments of the call that is about to get the frame above the top one. Returns the
 * frame's flag for them, or 0 if there is no room. */
uint32_t call_details_take_arguments(struct thread *thread, const struct site *site,
                                     const struct registers *registers);

/* For a call that is about to end by its return. */
void call_details_take_results(const struct thread *thread, const struct frame *frame,
                               const struct registers *registers);

/* Call it before the call is added to its function's stats. `values` may be NULL. */
void call_details_add(struct thread *thread, struct function_state *function,
                      const struct taken_value *values, uint64_t goroutine, struct call *call);

/* The same for a frame's call. */
void call_details_add_frame(struct thread *thread, const struct frame *frame, struct call *call);

/* For a frame whose call has ended, whether or not it was recorded. */
static inline void call_details_release(struct thread *thread, const struct frame *frame)
{
    if (frame->flags & FRAME_VALUES)
        call_values_put(&thread->spare_values, &thread->probe->values_pool, frame->values);
}

/* A reader has begun a window; see recording/slow_calls.h. */
void call_details_mark(struct thread *thread);
