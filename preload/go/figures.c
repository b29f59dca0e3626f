#include "preload/go/figures.h"

#include "common/control/window.h"
#include "preload/go/nodes.h"
#include "preload/go/waits.h"
#include "preload/probe/slow_path.h"

#include <string.h>
#include <sys/param.h>

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

/* A command changes the header's times before it changes the control word. So they may belong to a
 * later word than `control`, and the clock is then not known. */
static const struct window_clock *clock_under(struct worker *worker, const uint64_t *word,
                                              uint64_t control)
{
    struct window_clock *clock = &worker->clock;
    if (likely(clock->control == control && clock->is_known))
        return clock;
    const struct hwp_header *header = probe_current->recording->header;
    uint64_t origin = LOAD(header->window_ticks) + LOAD(header->paused_ticks);
    uint64_t pause_start = LOAD(header->pause_start_ticks);
    bool is_paused = control & HWP_CONTROL_PAUSED;
    *clock = (struct window_clock){control, is_paused ? distance(origin, pause_start) : origin,
                                   .is_known =
                                       !(is_paused && LOAD(header->command_ticks) > pause_start) &&
                                       LOAD(*word) == control};
    return clock;
}

static uint64_t position_at(const struct window_clock *clock, uint64_t ticks)
{
    return clock->control & HWP_CONTROL_PAUSED ? clock->origin : distance(clock->origin, ticks);
}

static void take_position(struct worker *worker)
{
    const struct hwp_thread *stored = worker->thread->meter.stored;
    const struct window_clock *clock =
        clock_under(worker, worker->thread->meter.control, stored->control);
    worker->goroutine->position = position_at(clock, stored->raw[0]);
    worker->goroutine->lacks_position = !clock->is_known;
}

void figures_fill(struct goroutine *goroutine, uint32_t missing)
{
    for (struct go_call *call = goroutine->top; call != goroutine->calls;
         call = go_call_below(call)) {
        if (!(call->flags & GO_CALL_FILLED)) {
            FOR_EACH_BIT (e, go_state.lasting)
                call->start[e] = goroutine->value[e];
            call->blocks = goroutine->blocks;
            call->missing = 0;
            call->flags |= GO_CALL_FILLED;
        } else if (!(missing & ~(uint32_t)call->missing)) {
            break;
        }
        call->missing |= (uint16_t)missing;
    }
}

/* Restarts the open calls from the goroutine's present values, after a reset. */
static void restart(struct goroutine *goroutine, uint32_t generation)
{
    for (struct go_call *call = goroutine->top; call != goroutine->calls;
         call = go_call_below(call)) {
        memcpy(call->start, goroutine->value, go_state.event_count * sizeof *call->start);
        call->blocks = goroutine->blocks;
        call->missing = 0;
        call->flags = (call->flags | GO_CALL_FILLED) & (uint16_t)~GO_CALL_BANKED;
    }
    goroutine->generation = generation;
    goroutine->position = 0;
    goroutine->lacks_position = false;
}

static void add_to_state(struct goroutine *goroutine, enum hwp_goroutine_state state,
                         uint64_t ticks)
{
    uint32_t own = go_state.state_events[state],
             running = go_state.state_events[HWP_GOROUTINE_RUNNING];
    goroutine->value[own] += own ? ticks : 0;
    goroutine->value[running] += running ? ticks : 0;
}

/* A goroutine that waits inside a GC assist is still paying for it. */
static void add_time_away(const struct event_set *events, struct goroutine *goroutine,
                          uint64_t position)
{
    uint64_t away = distance(goroutine->position, position);
    uint64_t runnable = goroutine->state != HWP_GOROUTINE_RUNNABLE ? 0
                        : goroutine->ready_generation != goroutine->generation
                            ? away
                            : MIN(away, distance(goroutine->ready_position, position));
    goroutine->value[0] += away;
    goroutine->value[events->cpu] += events->cpu ? away : 0;
    goroutine->value[events->switches] += events->switches && away;
    if (events->waits)
        go_waits_add(events, goroutine, away - runnable, runnable);
    if (goroutine->task) {
        add_to_state(goroutine, goroutine->task, away);
    } else {
        add_to_state(goroutine, HWP_GOROUTINE_RUNNABLE, runnable);
        add_to_state(goroutine, HWP_GOROUTINE_BLOCKED, away - runnable);
    }
}

static void follow(struct worker *worker, struct goroutine *goroutine)
{
    worker->g = goroutine->g;
    worker->goroutine = goroutine;
    worker->left = NULL;
    goroutine->worker = worker;
}

void figures_arrive(struct worker *worker, struct thread *thread, struct goroutine *goroutine)
{
    const struct hwp_thread *stored = thread->meter.stored;
    const struct window_clock *clock = clock_under(worker, thread->meter.control, stored->control);
    uint64_t time = goroutine->value[0];
    if (window_generation(stored->control) != goroutine->generation)
        restart(goroutine, window_generation(stored->control));
    if (goroutine_has_calls(goroutine)) {
        bool has_left_unseen = goroutine->worker && go_state.follows_scheduler;
        bool is_timed = clock->is_known && !goroutine->lacks_position;
        figures_fill(goroutine, !is_timed         ? thread->events->available
                                : has_left_unseen ? thread->events->available & ~1U
                                                  : 0);
        if (is_timed && has_left_unseen)
            goroutine->value[0] +=
                distance(goroutine->position, position_at(clock, stored->raw[0]));
        else if (is_timed)
            add_time_away(thread->events, goroutine, position_at(clock, stored->raw[0]));
    }
    follow(worker, goroutine);
    ring_name_goroutine(&thread->ring, go_id_of(goroutine->g));
    worker->thread = thread;
    thread->runs_goroutines = true;
    worker->thread_pointer = thread_pointer();
    worker->fast_thread = &tls.fast_thread;
    worker->thread_slow_paths = &thread->slow_paths;
    worker->inner_ticks = go_overheads_of(thread)->inner_ticks;
    worker->outer_ticks = go_overheads_of(thread)->outer_ticks;
    worker->blocks = thread->blocks;
    worker->partial_readings = thread->partial_readings;
    FOR_EACH_BIT (e, thread->events->available)
        worker->offset[e] = goroutine->value[e] - stored->value[e];
    take_position(worker);
    if (goroutine->top->flags & GO_CALL_DORMANT &&
        (goroutine->value[0] != time || !thread_is_paused(thread)))
        nodes_wake(worker);
}

void figures_leave(struct worker *worker, enum hwp_goroutine_state state)
{
    struct goroutine *goroutine = worker->goroutine;
    goroutine->state = state;
    goroutine->ready_position = goroutine->position;
    goroutine->ready_generation = goroutine->generation;
    figures_fill(goroutine, 0);
    goroutine->blocks++;
    goroutine->worker = NULL;
    worker->g = 0;
    worker->left = goroutine;
}

void figures_stay(struct worker *worker, struct goroutine *goroutine)
{
    if (worker->left != goroutine || goroutine->worker || goroutine->state != HWP_GOROUTINE_BLOCKED)
        return;
    goroutine->blocks--;
    follow(worker, goroutine);
    worker->slow_paths = UINT64_MAX;
}

void figures_make_runnable(struct worker *worker, struct goroutine *goroutine)
{
    if (goroutine->state != HWP_GOROUTINE_BLOCKED)
        return;
    const uint64_t *word = &probe_current->recording->header->control;
    uint64_t control = LOAD(*word);
    struct window_clock own = worker->clock; /* its fast path goes on under its own control word */
    goroutine->ready_position = position_at(clock_under(worker, word, control), clock_now());
    goroutine->ready_generation = window_generation(control);
    goroutine->state = HWP_GOROUTINE_RUNNABLE;
    worker->clock = worker->g ? own : worker->clock;
}

/* Whether an event that the fast path takes for constant has changed since the last update. */
static bool has_moved(const struct worker *worker)
{
    const struct thread *thread = worker->thread;
    uint64_t change = 0;
    FOR_EACH_BIT (e, thread->events->scheduler)
        change |=
            (thread->meter.stored->value[e] + worker->offset[e]) ^ worker->goroutine->value[e];
    return (change | (thread->partial_readings ^ worker->partial_readings)) != 0;
}

void figures_update(struct worker *worker)
{
    struct goroutine *goroutine = worker->goroutine;
    const struct thread *thread = worker->thread;
    const struct hwp_thread *stored = thread->meter.stored;
    const struct event_set *events = thread->events;
    uint64_t gained = stored->value[0] + worker->offset[0] - goroutine->value[0];
    uint32_t missing = thread->partial_readings == worker->partial_readings
                           ? 0
                           : thread->partial_events & ~events->goroutine_states;
    bool is_reset = window_generation(stored->control) != goroutine->generation;
    if (is_reset)
        restart(goroutine, window_generation(stored->control));
    take_position(worker);
    /* A measured C function has applied the reset, and the thread's values hold time before it. */
    if (is_reset && !goroutine->lacks_position && gained > goroutine->position) {
        worker->offset[0] -= gained - goroutine->position;
        gained = goroutine->position;
        missing = events->available & ~1U;
    }
    if (missing || has_moved(worker) || (goroutine->task && gained))
        figures_fill(goroutine, missing);
    if (goroutine->task)
        add_to_state(goroutine, goroutine->task, gained);
    FOR_EACH_BIT (e, events->available & ~events->goroutine_states)
        goroutine->value[e] = stored->value[e] + worker->offset[e];
    goroutine->blocks += (uint32_t)(thread->blocks - worker->blocks);
    worker->blocks = thread->blocks;
    worker->partial_readings = thread->partial_readings;
    if (goroutine->top->flags & GO_CALL_DORMANT && (gained || !thread_is_paused(thread)))
        nodes_wake(worker);
}

/* It follows the last reading, so it runs the same instructions whatever has happened. */
void figures_arm(struct worker *worker)
{
    const struct thread *thread = worker->thread;
    const struct hwp_thread *stored = thread->meter.stored;
    struct goroutine *goroutine = worker->goroutine;
    unsigned needs_update = (unsigned)has_moved(worker) | goroutine->task |
                            (worker->clock.control != stored->control) | !worker->clock.is_known;
    worker->slow_paths = thread->slow_paths | -(uint64_t)(needs_update != 0);
    uint64_t skipped = position_at(&worker->clock, stored->raw[0]) - goroutine->position;
    goroutine->position += skipped & -(uint64_t)!needs_update;
}

void figures_of_call(const struct thread *thread, const struct go_call *open,
                     const uint64_t *values, uint64_t *cost)
{
    const struct event_set *events = thread->events;
    uint32_t started = open->flags & GO_CALL_FILLED ? events->available : events->per_call | 1;
    FOR_EACH_BIT (e, events->available)
        cost[e] = started >> e & 1 ? distance(open->start[e], values[e]) : 0;
    uint32_t running = go_state.state_events[HWP_GOROUTINE_RUNNING];
    FOR_EACH_BIT (e, (1U << events->cpu | 1U << running) & ~1U)
        cost[e] = distance(cost[e], cost[0]);
}

void figures_measure(const struct worker *worker, const struct go_call *open, struct call *call)
{
    const struct goroutine *goroutine = worker->goroutine;
    const struct thread *thread = worker->thread;
    bool is_filled = open->flags & GO_CALL_FILLED;
    *call = (struct call){open->node, open->node_ref, .end_ticks = thread->meter.stored->raw[0],
                          .missing = is_filled ? open->missing : 0,
                          .goroutine = go_id_of(goroutine->g)};
    figures_of_call(thread, open, goroutine->value, call->value);
    call->on_cpu = !call->missing;
    FOR_EACH_BIT (e, is_filled ? go_state.lasting : 0)
        call->on_cpu &= open->start[e] == goroutine->value[e];
    uint32_t switches = thread->events->switches;
    if (switches && call->value[switches] && open->blocks == goroutine->blocks)
        call->flags |= HWP_CALL_PREEMPTED;
    call->elapsed_ticks = MAX(distance(open->start_ticks, call->end_ticks), call->value[0]);
}
