#include "preload/probe/fibers.h"

#include "preload/os/memory.h"
#include "preload/os/own_stack.h"
#include "preload/probe/budget.h"
#include "preload/probe/call_details.h"
#include "preload/probe/frames.h"
#include "preload/probe/late_returns.h"
#include "preload/probe/slow_path.h"

#include <string.h>
#include <sys/param.h>

enum {
    BUCKETS = 8192,
    GRANULE_BITS = 14, /* of the stack pointers that share a bucket */
    SUSPENDED_MAX = 1 << 17,
    FIRST_SWEEP = 64,
};
_Static_assert(FIBERS_REACH <= 1 << GRANULE_BITS, "a search looks at two buckets");

enum relation { ENCLOSES, LEFT, SUSPENDED };

static enum relation relation_of(uintptr_t call_sp, uintptr_t sp)
{
    if (!call_sp)
        return LEFT;
    bool is_own = own_stack_has(sp);
    if (own_stack_has(call_sp))
        return !is_own || call_sp > sp ? ENCLOSES : LEFT;
    if (is_own)
        return SUSPENDED;
    if (call_sp > sp)
        return call_sp - sp <= FIBERS_REACH ? ENCLOSES : SUSPENDED;
    return sp - call_sp <= FIBERS_REACH ? LEFT : SUSPENDED;
}

bool fibers_is_left(uintptr_t call_sp, uintptr_t sp)
{
    return relation_of(call_sp, sp) == LEFT;
}

uintptr_t fibers_reach(const struct thread *thread, uintptr_t sp)
{
    const struct frame *top = thread->top;
    if (!own_stack_has(top->sp))
        return FIBERS_REACH;
    if (own_stack_has(sp))
        return MAX(FIBERS_REACH, top->sp - sp + (top->sp - sp) / 4);
    /* The outermost measured call on a fiber may have suspended callers to resume. */
    return thread->fibers.buckets ? 0 : UINTPTR_MAX;
}

static struct suspended_call **bucket_of(const struct fibers *fibers, uintptr_t sp)
{
    return &fibers->buckets[((sp >> GRANULE_BITS) * 0x9e3779b97f4a7c15ULL >> 32) % BUCKETS];
}

static void release(struct fibers *fibers, struct suspended_call *call)
{
    call->frame.sp = 0;
    call->next = fibers->spare;
    fibers->spare = call;
    fibers->count--;
}

/* Drops the calls that other threads have ended. */
static void sweep(struct thread *thread)
{
    struct fibers *fibers = &thread->fibers;
    for (unsigned i = 0; i < BUCKETS; i++)
        for (struct suspended_call **link = &fibers->buckets[i], *call; (call = *link);) {
            if (__atomic_load_n(&call->frame.sp, __ATOMIC_ACQUIRE)) {
                link = &call->next;
                continue;
            }
            *link = call->next;
            call_details_release(thread, &call->frame);
            release(fibers, call);
        }
    fibers->sweep_at = MAX(2 * fibers->count, FIRST_SWEEP);
}

static struct suspended_call *allocate(struct thread *thread)
{
    struct fibers *fibers = &thread->fibers;
    if (!fibers->buckets) {
        __atomic_store_n(&fibers->buckets, memory_map(BUCKETS * sizeof(void *)), __ATOMIC_RELEASE);
        call_tree_forget_cached(thread);
    }
    if (!fibers->buckets)
        return NULL;
    if (fibers->count >= fibers->sweep_at)
        sweep(thread);
    struct suspended_call *call = fibers->spare;
    if (call)
        fibers->spare = call->next;
    else if (fibers->count < SUSPENDED_MAX)
        call = memory_keep(sizeof *call);
    fibers->count += call != NULL;
    return call;
}

/* With `sign` 1, counts a suspended call as open in its node and adds its values so far to the
 * node's totals. With -1, undoes that. */
static void publish_so_far(const struct thread *thread, const struct suspended_call *call, int sign)
{
    if (call->frame.flags & FRAME_DORMANT)
        return;
    __atomic_fetch_add(&call->frame.node->inner_open, (uint32_t)sign, __ATOMIC_RELAXED);
    FOR_EACH_BIT (e, thread->events->available)
        stats_add_to_node(call->frame.node, e, (uint64_t)sign * call->so_far.value[e]);
}

static void suspend_top(struct thread *thread)
{
    struct suspended_call *call = thread->top->flags & FRAME_OVERDUE ? NULL : allocate(thread);
    if (!call) {
        frames_abandon(thread);
        return;
    }
    frames_fill(thread, 0);
    thread->waits.log.count = 0; /* its waits must not pass to a call on another fiber */
    struct frame frame = *thread->top;
    uintptr_t sp = frame.sp;
    frame.sp = 0;
    call->frame = frame;
    call->partial_readings = thread->partial_readings;
    frames_measure(thread, &frame, &call->so_far);
    if (!frames_withdraw(thread)) {
        release(&thread->fibers, call);
        return;
    }
    publish_so_far(thread, call, 1);
    struct suspended_call **bucket = bucket_of(&thread->fibers, sp);
    call->next = *bucket;
    /* These pair with the loads in fibers_find. */
    __atomic_store_n(&call->frame.sp, sp, __ATOMIC_RELEASE);
    __atomic_store_n(bucket, call, __ATOMIC_RELEASE);
}

/* Unlinks the innermost suspended call within FIBERS_REACH at or above `sp`. Calls with the same
 * stack pointer were suspended innermost first, so the last of them in the bucket is the
 * innermost. */
static struct suspended_call *take_nearest(struct fibers *fibers, uintptr_t sp)
{
    struct suspended_call **nearest = NULL;
    uintptr_t least = FIBERS_REACH;
    for (uintptr_t at = sp; at <= sp + FIBERS_REACH; at += FIBERS_REACH)
        for (struct suspended_call **link = bucket_of(fibers, at); *link; link = &(*link)->next) {
            uintptr_t gap = __atomic_load_n(&(*link)->frame.sp, __ATOMIC_RELAXED) - sp;
            if (gap <= least) {
                least = gap;
                nearest = link;
            }
        }
    struct suspended_call *call = nearest ? *nearest : NULL;
    if (call)
        *nearest = call->next;
    return call;
}

static void abandon(struct thread *thread, struct suspended_call *call)
{
    late_returns_expect(thread, &call->frame);
    if (__atomic_exchange_n(&call->frame.sp, 0, __ATOMIC_ACQ_REL)) {
        publish_so_far(thread, call, -1);
        call->so_far.flags |= HWP_CALL_UNWOUND;
        call->so_far.end_ticks = thread->meter.stored->raw[0]; /* the ring is in order of time */
        frames_record(thread, &call->frame, &call->so_far, NULL);
    } else {
        call_details_release(thread, &call->frame);
    }
    release(&thread->fibers, call);
}

static void resume(struct thread *thread, struct suspended_call *call)
{
    if (!frames_reserve(thread)) {
        abandon(thread, call);
        return;
    }
    struct frame *frame = thread->top + 1;
    *frame = call->frame;
    frame->sp = __atomic_exchange_n(&call->frame.sp, 0, __ATOMIC_ACQ_REL);
    if (frame->sp) {
        frame->missing |=
            call->partial_readings == thread->partial_readings ? 0 : thread->partial_events;
        frames_fill(thread, frame->missing);
        publish_so_far(thread, call, -1);
        if (frame->flags & FRAME_FOLDED)
            frame->function->folded_open++;
        if (frame->flags & FRAME_SPECIAL && frame->weight)
            budget_resume_call(thread, frame->function);
        __atomic_store_n(&thread->top, frame, __ATOMIC_RELEASE);
        if (!(frame->flags & FRAME_DORMANT))
            frames_publish_again(thread, frame);
        else if (!thread_is_paused(thread) || frame->start[0] != thread->meter.stored->value[0])
            frames_wake(thread, frame->start_ticks);
    } else {
        call_details_release(thread, frame);
    }
    release(&thread->fibers, call);
}

static void resume_callers(struct thread *thread, uintptr_t sp)
{
    struct suspended_call *outermost = NULL;
    for (struct suspended_call *call; (call = take_nearest(&thread->fibers, sp));) {
        sp = MAX(sp, call->frame.sp);
        call->next = outermost;
        outermost = call;
    }
    for (struct suspended_call *inner; outermost; outermost = inner) {
        inner = outermost->next;
        resume(thread, outermost);
    }
}

static void keep_only_enclosing(struct thread *thread, uintptr_t sp, bool is_late)
{
    while (thread->top > thread->frames) {
        enum relation relation = relation_of(thread->top->sp, sp);
        if (relation == ENCLOSES)
            return;
        if (relation == LEFT && is_late)
            frames_mark_late(thread->top);
        if (relation == LEFT)
            frames_abandon(thread);
        else
            suspend_top(thread);
    }
}

static void settle(struct thread *thread, uintptr_t sp, bool is_late)
{
    keep_only_enclosing(thread, sp, is_late);
    if (thread->fibers.count && !own_stack_has(sp) && own_stack_has(thread->top->sp)) {
        resume_callers(thread, sp);
        keep_only_enclosing(thread, sp, is_late);
    }
}

void fibers_settle(struct thread *thread, uintptr_t sp)
{
    settle(thread, sp, true);
}

void fibers_follow_jump(struct thread *thread, uintptr_t sp)
{
    settle(thread, sp, false);
}

struct suspended_call *fibers_find(const struct thread *thread, uintptr_t sp,
                                   uintptr_t return_address)
{
    if (!__atomic_load_n(&thread->fibers.buckets, __ATOMIC_ACQUIRE))
        return NULL;
    struct suspended_call *call = __atomic_load_n(bucket_of(&thread->fibers, sp), __ATOMIC_ACQUIRE);
    /* The owner may move a call to another list meanwhile, so the steps are bounded. */
    for (unsigned steps = 0; call && steps < SUSPENDED_MAX; steps++) {
        if (__atomic_load_n(&call->frame.sp, __ATOMIC_ACQUIRE) == sp &&
            call->frame.return_address == return_address)
            return call;
        call = __atomic_load_n(&call->next, __ATOMIC_RELAXED);
    }
    return NULL;
}

void fibers_restart(struct thread *thread)
{
    const struct hwp_thread *stored = thread->meter.stored;
    for (unsigned i = 0; thread->fibers.count && i < BUCKETS; i++)
        for (struct suspended_call *call = thread->fibers.buckets[i]; call; call = call->next) {
            memcpy(call->frame.start, stored->value, sizeof call->frame.start);
            call->frame.missing = 0;
            call->partial_readings = thread->partial_readings;
            frames_measure(thread, &call->frame, &call->so_far);
        }
}

void fibers_abandon_all(struct thread *thread)
{
    for (unsigned i = 0; thread->fibers.count && i < BUCKETS; i++)
        for (struct suspended_call *call; (call = thread->fibers.buckets[i]);) {
            thread->fibers.buckets[i] = call->next;
            abandon(thread, call);
        }
}

void fibers_visit(const struct thread *thread, void (*visit)(const struct frame *frame))
{
    for (unsigned i = 0; thread->fibers.count && i < BUCKETS; i++)
        for (const struct suspended_call *call = thread->fibers.buckets[i]; call; call = call->next)
            visit(&call->frame);
}
