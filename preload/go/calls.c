#include "preload/go/calls.h"

#include "preload/go/figures.h"
#include "preload/go/nodes.h"
#include "preload/go/points.h"
#include "preload/go/signals.h"
#include "preload/probe/budget.h"
#include "preload/probe/call_details.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/unwind/walk.h"

static const char NO_ROOM[] =
    "some calls lay too deep, or found no room among so many goroutines, and were only counted";
static const char BEGAN_UNSEEN[] = "they had begun before the attach";
static const char NO_GOROUTINE[] =
    "calls that Go's runtime makes outside any goroutine are counted and not measured";

/* The child of a fork runs Go only until it execs, and gets no recording for that. */
struct thread *go_claim(void)
{
    return fork_guard_phase() == PHASE_MEASURING ? probe_claim() : NULL;
}

void go_count_unattributed(struct site *site)
{
    site->has_stray_calls = true;
    if (probe_can_count())
        site_count_unattributed(probe_current->recording, site);
}

/* In a pause the thread's values stand still, and nothing needs to be read. */
static bool needs_reading(const struct thread *thread)
{
    return thread->idle_state != THREAD_PAUSED ||
           __atomic_load_n(&thread->recording->header->command_ticks, __ATOMIC_ACQUIRE) ||
           *thread->meter.control != thread->meter.stored->control;
}

void go_begin_work(struct worker *worker, struct thread *thread, struct goroutine *goroutine,
                   uint64_t overhead_ticks)
{
    bool is_on = figures_is_on(worker, thread, goroutine->g);
    worker->has_read = needs_reading(thread);
    if (worker->has_read) {
        uint64_t now = clock_now();
        meter_read(&thread->meter);
        if (is_on)
            figures_update(worker);
        slow_path_begin_at(thread, now, overhead_ticks);
    }
    if (is_on)
        figures_update(worker);
    else
        figures_arrive(worker, thread, goroutine);
}

void go_end_work(struct worker *worker)
{
    struct thread *thread = worker->thread;
    nodes_bank(worker);
    if (worker->has_read) {
        slow_path_end(thread);
        slow_path_extend(thread);
    }
    figures_arm(worker);
    thread_release(thread);
}

/* Go passes results as it does arguments. */
static void take_values(const struct worker *worker, const struct site *site, bool of_results)
{
    struct value_source source = {worker->registers.arguments, worker->sp + sizeof(uintptr_t),
                                  .tid = worker->thread->tid};
    argument_values_take(&site->arguments->plan, of_results, &source, worker->goroutine->values);
}

/* Returns the call's flag for them, or 0 if there is no room. */
static uint16_t take_arguments(struct worker *worker, const struct site *site)
{
    struct thread *thread = worker->thread;
    struct call_values *values =
        call_values_get(&thread->spare_values, &thread->probe->values_pool);
    if (!values)
        return 0;
    values->next = worker->goroutine->values;
    worker->goroutine->values = values;
    take_values(worker, site, false);
    return GO_CALL_VALUES;
}

/* `values` may be NULL. */
static void record_top_call(struct worker *worker, uint32_t call_flags,
                            const struct walk_origin *origin, const struct taken_value *values)
{
    struct goroutine *goroutine = worker->goroutine;
    struct thread *thread = worker->thread;
    const struct go_call *open = goroutine->top;
    bool is_recorded = nodes_withdraw(worker);
    goroutine->top = go_call_below(open);
    if (!is_recorded)
        return;
    struct call call;
    figures_measure(worker, open, &call);
    call.flags |= call_flags;
    if (origin && thread_stack_is_due(thread, call.value[0]))
        thread->probe->take_stack(thread, &call, origin);
    call.node->unwound += (call_flags & HWP_CALL_UNWOUND) != 0;
    if (goroutine->waits)
        wait_log_lend(&goroutine->waits->log, open->start[0], &call);
    if (!thread->is_calibration)
        call_details_add(thread, open->function, values, go_id_of(goroutine->g), &call);
    stats_add(&open->function->stats, &call);
    if (call.wait_count)
        wait_log_pass_on(&goroutine->waits->log, goroutine_has_calls(goroutine),
                         goroutine->top->start[0]);
    if (open->flags & GO_CALL_SAMPLED)
        stats_add_sample(&open->function->stats, &call, open->weight);
    if (!thread->is_calibration)
        ring_add(&thread->ring, &call);
}

/* Without an `origin` it has not returned. */
static void end_top_call(struct worker *worker, uint32_t call_flags,
                         const struct walk_origin *origin)
{
    struct goroutine *goroutine = worker->goroutine;
    struct call_values *values = goroutine->top->flags & GO_CALL_VALUES ? goroutine->values : NULL;
    if (values && origin)
        take_values(worker, goroutine->top->function->site, true);
    record_top_call(worker, call_flags, origin, values ? values->items : NULL);
    if (!values)
        return;
    goroutine->values = values->next;
    call_values_put(&worker->thread->spare_values, &worker->thread->probe->values_pool, values);
}

void go_unwind(struct worker *worker, uint32_t depth, bool is_late)
{
    while (worker->goroutine->top->depth > depth) {
        const struct go_call *call = worker->goroutine->top;
        end_top_call(worker, HWP_CALL_UNWOUND, NULL);
        if (is_late && call->thread == worker->thread && !(call->flags & GO_CALL_DORMANT))
            call->node->flags |= HWP_NODE_ENDED_LATE;
    }
}

static void count_only(struct thread *thread, struct site *site, const char *reason)
{
    if (thread_is_paused(thread))
        return;
    struct function_state *function = call_tree_function(thread, site);
    if (reason)
        site_explain(thread->recording, site, reason);
    if (function)
        function->stats.stored->unmeasured++;
    else
        site_count_unattributed(thread->recording, site);
}

/* The same, without a reading. A reset that the thread has yet to apply would erase the count. */
static void count_unread(struct thread *thread, struct site *site, const char *reason)
{
    if (*thread->meter.control == thread->meter.stored->control) {
        count_only(thread, site, reason);
    } else if (probe_can_count()) {
        site_explain(thread->recording, site, reason);
        site_count_unattributed(thread->recording, site);
    }
}

static void note_only_counted(struct goroutine *goroutine, uint32_t depth)
{
    if (!goroutine->only_counted_depth || depth < goroutine->only_counted_depth)
        goroutine->only_counted_depth = depth;
}

/* Many goroutines of a thread may have a call open, so the budget takes each call to end at once.
 * Returns its weight, or 0 if it is only to be counted. */
static uint32_t weigh(struct worker *worker, struct function_state *function)
{
    struct thread *thread = worker->thread;
    bool is_recursive = nodes_is_open(worker->goroutine, function->site);
    if (is_recursive)
        budget_resume_call(thread, function);
    uint32_t weight = budget_begin_call(thread, function);
    for (int open = is_recursive + (weight != 0); open; open--)
        budget_end_call(thread, function);
    return weight;
}

static void begin_call(struct worker *worker, struct site *site, uint32_t depth)
{
    struct goroutine *goroutine = worker->goroutine;
    struct thread *thread = worker->thread;
    bool is_paused = thread_is_paused(thread);
    bool is_budgeted =
        thread->recording->settings.budget_ppm && !is_paused && !thread->is_calibration;
    struct function_state *function = call_tree_function(thread, site);
    uint32_t weight = function && is_budgeted ? weigh(worker, function) : 1;
    const struct table_entry *path =
        function && weight && goroutine_reserve(goroutine) ? nodes_find(worker, function) : NULL;
    if (!path) {
        count_only(thread, site, weight ? NO_ROOM : NULL);
        note_only_counted(goroutine, depth);
        return;
    }
    struct go_call *call = nodes_prepare(goroutine, thread, path);
    call->depth = depth;
    call->weight = weight;
    call->flags = (path->node_flags & HWP_NODE_FOLDED ? GO_CALL_FOLDED : 0) |
                  (weight > 1 ? GO_CALL_SAMPLED : 0);
    if (site_has_arguments(site))
        call->flags |= take_arguments(worker, site);
    else if (!call->flags && !is_budgeted)
        call_tree_cache(&thread->paths, (struct table_key){site, goroutine->top->node, 0}, path, 0,
                        0);
    const struct go_overheads *overheads = go_overheads_of(thread);
    FOR_EACH_BIT (e, thread->events->per_call | 1)
        call->start[e] = goroutine->value[e];
    if (is_paused) {
        nodes_count_dormant(thread, call);
    } else {
        meter_deduct(&thread->meter, overheads->whole);
        FOR_EACH_BIT (e, thread->events->perf)
            call->start[e] += (uint64_t)(overheads->inner[e] - overheads->whole[e]);
        nodes_count(call->node, thread->meter.stored->value[0]);
    }
    call->start_ticks = thread->meter.stored->raw[0];
    goroutine->top = call;
}

static struct goroutine *record_of(const struct worker *worker, bool may_add)
{
    uintptr_t g = worker->registers.g;
    if (likely(worker->g == g))
        return worker->goroutine;
    return may_add ? goroutine_find_or_add(g) : goroutine_find(g);
}

/* Under a budget. A recursive call is not left to chance; see budget_begin_call. */
static bool is_skipped(const struct thread *thread, const struct goroutine *goroutine,
                       const struct site *site)
{
    return thread->recording->settings.budget_ppm && !nodes_is_open(goroutine, site) &&
           budget_skips(site);
}

__attribute__((noinline)) static void enter_slowly(struct worker *worker, struct site *site)
{
    struct thread *thread = go_claim();
    if (!thread) {
        go_count_unattributed(site);
        return;
    }
    uintptr_t g = worker->registers.g;
    const char *refusal = site->entry_only ?: go_id_of(g) ? NULL : NO_GOROUTINE;
    struct goroutine *goroutine = refusal ? NULL : record_of(worker, true);
    if (!goroutine) {
        site->has_stray_calls = true;
        count_unread(thread, site, refusal ?: NO_ROOM);
        thread_release(thread);
        return;
    }
    uint32_t depth = go_depth_of(g, worker->sp);
    if (is_skipped(thread, goroutine, site)) {
        note_only_counted(goroutine, depth);
        thread_release(thread);
        return;
    }
    go_begin_work(worker, thread, goroutine, go_overheads_of(thread)->outer_ticks);
    go_unwind(worker, depth - 1, true);
    begin_call(worker, site, depth);
    go_end_work(worker);
}

/* The caller has called go_begin_work. */
static void end_call(struct worker *worker, const struct site *site, uint32_t depth)
{
    uintptr_t g = worker->registers.g;
    go_unwind(worker, depth, true);
    const struct go_call *top = worker->goroutine->top;
    if (top->depth == depth && top->function->site == site)
        end_top_call(worker, 0,
                     &(struct walk_origin){.pc = *(const uintptr_t *)worker->sp,
                                           .sp = worker->sp + sizeof(uintptr_t),
                                           .frame = worker->registers.frame,
                                           .frames_end = *(const uintptr_t *)(g + GO_G_STACK_HI)});
    go_end_work(worker);
}

/* For an exit that has no open call. Its entry was only counted, or came before the patch. A call
 * from before the patch lies above every call that its goroutine has begun since. */
static void count_if_begun_unseen(const struct goroutine *goroutine, struct site *site,
                                  uint32_t depth)
{
    bool is_counted = site->has_stray_calls || (goroutine && goroutine->only_counted_depth &&
                                                depth >= goroutine->only_counted_depth);
    struct thread *thread = is_counted ? NULL : go_claim();
    if (!thread)
        return;
    count_unread(thread, site, BEGAN_UNSEEN);
    thread_release(thread);
}

__attribute__((noinline)) static void exit_slowly(struct worker *worker, struct site *site)
{
    struct goroutine *goroutine = record_of(worker, false);
    uint32_t depth = go_depth_of(worker->registers.g, worker->sp);
    if (!goroutine || goroutine->top->depth < depth) {
        count_if_begun_unseen(goroutine, site, depth);
        return;
    }
    struct thread *thread = go_claim();
    if (!thread)
        return;
    go_begin_work(worker, thread, goroutine, go_overheads_of(thread)->inner_ticks);
    end_call(worker, site, depth);
}

/* ---- The fast path ---- */

static inline bool may_go_fast(const struct thread *thread)
{
    return (thread->state == fork_guard.fast_asm || thread->state == fork_guard.fast_c) &&
           go_state.has_fast_path;
}

static inline bool is_armed(const struct worker *worker, const struct thread *thread)
{
    return figures_is_on(worker, thread, worker->registers.g) &&
           worker->slow_paths == thread->slow_paths;
}

/* Takes a reading, and advances the goroutine's time to it. Returns false, and has done nothing, if
 * the thread may have been switched out. */
static inline bool step(struct worker *worker, struct thread *thread, uint64_t overhead_ticks,
                        uint64_t *now)
{
    struct meter *meter = &thread->meter;
    if (unlikely(meter->events->per_call))
        meter_read(meter);
    *now = clock_now();
    if (unlikely(!meter_has_stayed_on_cpu(meter, *now)))
        return false;
    meter_step(meter, *now, overhead_ticks);
    worker->goroutine->value[0] = meter->stored->value[0] + worker->offset[0];
    worker->goroutine->position = *now - worker->clock.origin;
    return true;
}

/* A goroutine with no open calls needs no reading to arrive. */
__attribute__((noinline)) static bool arrive_idle(struct worker *worker, struct thread *thread)
{
    struct goroutine *goroutine = goroutine_find(worker->registers.g);
    if (!goroutine || goroutine_has_calls(goroutine))
        return false;
    figures_arrive(worker, thread, goroutine);
    figures_arm(worker);
    return is_armed(worker, thread);
}

static inline bool enter_fast(struct worker *worker, struct thread *thread, struct site *site)
{
    if (unlikely(!is_armed(worker, thread)) && !arrive_idle(worker, thread))
        return false;
    struct goroutine *goroutine = worker->goroutine;
    uint32_t depth = go_depth_of(worker->g, worker->sp);
    const struct table_entry *path =
        table_find(&thread->paths, (struct table_key){site, goroutine->top->node, 0});
    if (unlikely(!path->value || goroutine->top->depth >= depth || !goroutine_has_room(goroutine)))
        return false;
    struct go_call *call = nodes_prepare(goroutine, thread, path);
    call->depth = depth;
    if (unlikely(!step(worker, thread, worker->outer_ticks, &call->start_ticks)))
        return false;
    const struct hwp_thread *stored = thread->meter.stored;
    call->start[0] = goroutine->value[0];
    FOR_EACH_BIT (e, thread->events->per_call)
        call->start[e] = stored->value[e] + worker->offset[e];
    goroutine->top = call;
    nodes_count(call->node, stored->value[0]);
    return true;
}

static inline void go_enter(struct worker *worker, struct site *site)
{
    struct thread *thread = tls.fast_thread;
    if (likely(may_go_fast(thread))) {
        thread_claim(thread);
        bool is_done = enter_fast(worker, thread, site);
        thread_release(thread);
        if (likely(is_done))
            return;
    }
    enter_slowly(worker, site);
}

/* For a call whose figures are a new extreme, or find the ring's chunk full. */
__attribute__((noinline)) static void exit_after_step(struct worker *worker,
                                                      const struct site *site)
{
    struct thread *thread = worker->thread;
    worker->has_read = true;
    slow_path_begin_at(thread, thread->meter.stored->raw[0], 0);
    figures_update(worker);
    end_call(worker, site, worker->goroutine->top->depth);
}

static inline void go_exit(struct worker *worker, struct site *site)
{
    struct thread *thread = tls.fast_thread;
    struct goroutine *goroutine = worker->goroutine;
    if (unlikely(!may_go_fast(thread) || !is_armed(worker, thread) || goroutine->top->flags ||
                 goroutine->top->depth != go_depth_of(worker->g, worker->sp) ||
                 goroutine->top->thread != thread)) {
        exit_slowly(worker, site);
        return;
    }
    thread_claim(thread);
    uint64_t now;
    if (unlikely(!step(worker, thread, worker->inner_ticks, &now))) {
        thread_release(thread);
        exit_slowly(worker, site);
        return;
    }
    const struct go_call *call = goroutine->top;
    uint64_t value[HWP_MAX_EVENTS], elapsed = now - call->start_ticks;
    value[0] = goroutine->value[0] - call->start[0];
    FOR_EACH_BIT (e, thread->events->per_call)
        value[e] = distance(call->start[e], thread->meter.stored->value[e] + worker->offset[e]);
    if (unlikely(!stats_are_in_fast_range(&call->function->stats, value) ||
                 !ring_takes_on_cpu(&thread->ring, elapsed) ||
                 thread_stack_is_due(thread, value[0]))) {
        exit_after_step(worker, site);
        return;
    }
    goroutine->top = go_call_below(call);
    call->node->inner_open--;
    stats_add_fast(&call->function->stats, call->node, value);
    ring_add_on_cpu(&thread->ring, call->node_ref, now, elapsed, value);
    thread_release(thread);
}

void go_dispatch(struct worker *worker, uintptr_t target)
{
    if (go_target_tag(target) == GO_TARGET_ENTRY) {
        go_enter(worker, go_target_object(target));
    } else if (go_target_tag(target) == GO_TARGET_EXIT) {
        go_exit(worker, go_target_object(target));
    } else if (go_target_tag(target) == GO_TARGET_STEPPED_EXIT) {
        exit_after_step(worker, go_target_object(target));
    } else {
        ((const struct go_hook *)go_target_object(target))->run(worker);
        return; /* Go does not preempt its runtime */
    }
    if (unlikely(worker->owes_preemption))
        go_replay_preemption(worker);
}
