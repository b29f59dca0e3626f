/* enter: the slow path at a call's entry. */
#include "preload/probe/probe.h"

#include "preload/code/module_map.h"
#include "preload/os/syscall.h"
#include "preload/probe/budget.h"
#include "preload/probe/budget_children.h"
#include "preload/probe/call_details.h"
#include "preload/probe/fibers.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/frames.h"
#include "preload/probe/polls.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/thunks.h"

enum { TAIL_CALLS_MAX = 16 };

/* Whether the caller is another task that shares this thread's TLS, such as a vfork child. */
static bool is_sharing_task(void)
{
    if (sys(gettid, 0) != tls.owner_tid)
        return true;
    if (tls.sharing == SHARED_UNTIL_NEXT_CALL) {
        tls.sharing = SHARED_WITH_NONE;
        tls_publish();
    }
    return false;
}

struct thread *probe_claim(void)
{
    bool is_other_task = tls.sharing && is_sharing_task();
    if (tls.in_library || (is_other_task && fork_guard_phase() < PHASE_IDLE) ||
        !probe_current->ops->adopt_child())
        return NULL;
    if (is_other_task || fork_guard_phase() != PHASE_MEASURING)
        return NULL;
    struct thread *thread = tls.thread;
    if (!thread)
        return thread_adopt(probe_current);
    if (thread_is_busy(thread))
        return NULL;
    thread_claim(thread);
    return thread;
}

bool probe_can_count(void)
{
    return !tls.in_library && fork_guard_phase() >= PHASE_MEASURING;
}

/* A call that is about to begin. */
struct entry {
    struct site *site;
    enum entry_kind kind;
    uintptr_t sp, return_address;
    uintptr_t thunk; /* 0 for a region, and for a tail call, which returns through its caller's */
    bool is_tail_call;
    struct registers *registers; /* NULL for a region, and for a call that is under way */
    uintptr_t region_sp;
};

static void count_only(struct thread *thread, struct site *site)
{
    /* Apply a pending command first: a reset would otherwise erase this count. */
    if (*thread->meter.control != thread->meter.stored->control) {
        slow_path_begin(thread, 0);
        slow_path_end(thread);
    }
    if (thread_is_paused(thread))
        return;
    struct function_state *function = call_tree_function(thread, site);
    if (function)
        function->stats.stored->unmeasured++;
    else
        site_count_unattributed(thread->recording, site);
}

/* An instance needs all of its polls, so the budget skips none. */
static bool is_budgeted(const struct thread *thread, const struct entry *entry)
{
    return thread->recording->settings.budget_ppm && !thread_is_paused(thread) &&
           !thread->is_calibration && !async_is_polled(entry->site->async);
}

/* Under a budget, every call that is not skipped needs the slow path, so no path is cached. */
static void cache_path(struct thread *thread, const struct entry *entry,
                       const struct table_entry *path)
{
    bool paused = thread_is_paused(thread);
    if (!entry->thunk || path->node_flags & HWP_NODE_FOLDED ||
        (is_budgeted(thread, entry) || (paused && async_is_polled(entry->site->async))))
        return;
    const struct site *key = site_has_arguments(entry->site) && !paused
                                 ? call_details_cache_key(entry->site)
                                 : polls_cache_key(entry->site);
    call_tree_cache(paused ? &thread->paused_paths : &thread->paths,
                    call_tree_key(thread, key, entry->return_address), path, entry->thunk,
                    fibers_reach(thread, entry->sp));
}

static void push(struct thread *thread, const struct entry *entry, const struct table_entry *path,
                 uint32_t weight, uint32_t flags)
{
    struct frame *frame = frames_prepare(thread, path, entry->sp, entry->return_address);
    frame->flags = flags | (entry->kind == ENTRY_REGION ? FRAME_REGION : 0) |
                   (entry->is_tail_call ? FRAME_TAIL : 0) |
                   (entry->site->flags & HWP_FUNCTION_ASYNC ? FRAME_POLL : 0) |
                   (path->node_flags & HWP_NODE_FOLDED ? FRAME_FOLDED : 0);
    if (weight || tls.unwinding.exception) {
        frame->flags |= FRAME_SPECIAL;
        frame->weight = weight;
        frame->unwinding = entry->kind == ENTRY_REGION ? (struct tls_unwinding){0} : tls.unwinding;
    }
    if (frame->flags & FRAME_FOLDED)
        frame->function->folded_open++;
    if (thread_is_paused(thread)) {
        frames_push_dormant(thread, frame);
        return;
    }
    frames_push(thread, frame, entry->kind);
    frames_count(thread, frame);
}

/* The caller has called slow_path_begin; this calls slow_path_end. Returns whether the call has got
 * a frame. */
static bool begin(struct thread *thread, const struct entry *entry)
{
    bool paused = thread_is_paused(thread);
    bool has_budget = is_budgeted(thread, entry);
    struct function_state *function = call_tree_function(thread, entry->site);
    uint32_t weight = function && has_budget ? budget_begin_call(thread, function) : 1;
    const struct table_entry *path = function && weight ? call_tree_find(thread, function) : NULL;
    if (!path || !frames_reserve(thread)) {
        if (weight && !paused)
            site_explain(thread->recording, entry->site,
                         "some calls lay too deep, or found no room, and were only counted");
        if (function && weight && has_budget)
            budget_end_call(thread, function);
        count_only(thread, entry->site);
        slow_path_end(thread);
        return false;
    }
    const struct table_entry found = *path; /* joining a poll may move the table */
    cache_path(thread, entry, &found);
    if (async_is_polled(entry->site->async))
        polls_join(thread, entry->site, entry->registers, &found);
    else
        thread->top[1].region_sp = entry->region_sp;
    uint32_t flags = entry->registers && site_has_arguments(entry->site)
                         ? call_details_take_arguments(thread, entry->site, entry->registers)
                         : 0;
    slow_path_end(thread);
    push(thread, entry, &found, has_budget ? weight : 0, flags);
    return true;
}

/* Fills in how the call will return. Returns NULL, or the reason why its return address must not be
 * replaced. */
static const char *find_thunk(struct entry *entry, const struct registers *registers)
{
    entry->sp = arch_call_sp(registers);
    entry->return_address = registers->return_address;
    if (entry->site->entry_only)
        return entry->site->entry_only;
    /* A tail call reuses its caller's thunk. A second thunk would give unwinders two frames of size
     * zero in a row, which stops them. */
    entry->is_tail_call = thunks_contain(registers->return_address);
    if (entry->is_tail_call) {
        entry->return_address = thunks_return_address(registers->return_address);
        return NULL;
    }
    if (!module_is_trusted(registers->return_address))
        return "calls from generated code or from Go are counted and not measured";
    entry->thunk = thunks_find(registers->return_address);
    return entry->thunk
               ? NULL
               : "past 130,000 call sites, calls from new ones are counted and not measured";
}

/* Brings the caller's frame to the top. Returns NULL, or why a tail call gets no frame. */
static const char *find_caller(struct thread *thread, const struct entry *entry)
{
    fibers_settle(thread, entry->is_tail_call ? entry->sp - 1 : entry->sp);
    frames_pop_overdue(thread);
    const struct frame *frame = thread->top;
    while (entry->is_tail_call && frame->flags & FRAME_TAIL)
        frame--;
    return thread->top - frame < TAIL_CALLS_MAX - 1
               ? NULL
               : "past 16 tail calls in a row, calls are counted and not measured";
}

static uintptr_t refuse(struct thread *thread, struct site *site, const char *reason,
                        bool has_begun)
{
    site_explain(thread->recording, site, reason);
    count_only(thread, site);
    if (has_begun)
        slow_path_end(thread);
    thread_release(thread);
    return 0;
}

/* Ends the poll of a coroutine that passes control to this one. Returns whether this is a poll. */
static bool admit_coroutine(struct thread *thread, struct entry *entry, const char **refusal)
{
    fibers_settle(thread, entry->is_tail_call ? entry->sp - 1 : entry->sp);
    if (async_is_body(entry->site->async))
        coroutines_hand_over(thread, entry->registers);
    *refusal = find_thunk(entry, entry->registers);
    return coroutines_admit(thread, entry->site, entry->registers);
}

/* The caller has called slow_path_begin. */
static uintptr_t enter(struct thread *thread, struct entry *entry, const char *refusal)
{
    bool is_coroutine =
        async_is_polled(entry->site->async) && entry->site->async.kind != ASYNC_RUST_BODY;
    if (!refusal && is_coroutine && !admit_coroutine(thread, entry, &refusal)) {
        slow_path_end(thread);
        thread_release(thread);
        return 0;
    }
    refusal = refusal ? refusal : find_caller(thread, entry);
    if (refusal)
        return refuse(thread, entry->site, refusal, true);
    /* Calibration runs with this code in the cache. Without the prefetch, a rare call would be
     * charged for the cache misses. */
    __builtin_prefetch((const void *)entry->site->resume);
    __builtin_prefetch((const void *)entry->thunk);
    bool has_frame = begin(thread, entry);
    if (has_frame && tls.unwinding.exception) { /* a signal handler ran as an exception landed */
        tls.unwinding.exception = NULL;
        tls_publish();
    }
    slow_path_extend(thread);
    if (has_frame)
        thread->top->start_ticks = thread->meter.stored->raw[0];
    thread_release(thread);
    return has_frame ? entry->thunk : 0;
}

uintptr_t probe_enter_stale(struct site *site, struct registers *registers, struct thread *thread,
                            uint64_t now)
{
    slow_path_begin_at(thread, now, thread->meter.overheads->outer_ticks);
    struct entry entry = {.site = site, .kind = ENTRY_STALE, .registers = registers};
    const char *refusal = find_thunk(&entry, registers);
    return enter(thread, &entry, refusal);
}

uintptr_t probe_enter_unknown(struct site *site, struct registers *registers)
{
    if (site->entry_only)
        probe_end_tail_callers(registers);
    if (budget_skips(site) ||
        (fork_guard_phase() == PHASE_FORKED && budget_children_pass_over(site)))
        return 0;
    struct thread *thread = probe_claim();
    if (!thread) {
        if (probe_can_count())
            site_count_unattributed(probe_current->recording, site);
        return 0;
    }
    /* The time to find the thunk varies, so with perf events the slow path must begin before the
     * search. Without them it begins after, so that a call that is only counted reads no clock. */
    struct entry entry = {.site = site, .kind = ENTRY_UNKNOWN, .registers = registers};
    bool has_begun = !site->entry_only && thread->events->perf;
    if (has_begun)
        slow_path_begin(thread, thread->meter.overheads->outer_ticks);
    const char *refusal = find_thunk(&entry, registers);
    if (refusal && !has_begun)
        return refuse(thread, site, refusal, false);
    if (!has_begun)
        slow_path_begin(thread, thread->meter.overheads->outer_ticks);
    return enter(thread, &entry, refusal);
}

/* A longjmp may land inside a region, so a region takes the `sp` of the call around it and is
 * unwound only with that call. */
void probe_begin_region(struct thread *thread, struct site *site, uintptr_t region_sp)
{
    frames_pop_overdue(thread);
    begin(thread,
          &(struct entry){
              .site = site, .kind = ENTRY_REGION, .sp = thread->top->sp, .region_sp = region_sp});
}

bool probe_begin_open_call(struct thread *thread, struct site *site, uintptr_t sp,
                           uintptr_t return_address)
{
    bool is_tail_call = thread->top > thread->frames && thread->top->sp == sp;
    return begin(thread, &(struct entry){site, ENTRY_UNKNOWN, sp, return_address,
                                         .is_tail_call = is_tail_call});
}
