#include "preload/go/hooks.h"

#include "preload/collect/software_counters.h"
#include "preload/go/calls.h"
#include "preload/go/figures.h"
#include "preload/go/nodes.h"
#include "preload/go/signals.h"
#include "preload/go/waits.h"

/* Go's values of a g's status, the same in every release. */
enum { G_RUNNABLE = 1, G_RUNNING = 2, G_WAITING = 4 };

static struct goroutine *with_open_calls(const struct worker *worker, uintptr_t g)
{
    struct goroutine *goroutine = worker->g == g ? worker->goroutine : goroutine_find(g);
    return goroutine && goroutine_has_calls(goroutine) ? goroutine : NULL;
}

/* Puts the goroutine on the worker, with its values as of now. Returns the thread, claimed, or
 * NULL. It takes a single reading if the thread has stayed on the CPU. */
static struct thread *catch_up(struct worker *worker, struct goroutine *goroutine)
{
    struct thread *thread = go_claim();
    if (!thread)
        return NULL;
    struct meter *meter = &thread->meter;
    bool is_usual =
        thread->idle_state != THREAD_PAUSED && !thread->events->perf && !thread->events->faults;
    uint64_t now = is_usual ? clock_now() : 0;
    if (!is_usual || !meter_has_stayed_on_cpu(meter, now)) {
        go_begin_work(worker, thread, goroutine, 0);
        go_end_work(worker);
        thread_claim(thread);
    } else {
        if (thread->events->per_call)
            meter_read(meter);
        meter_step(meter, now, 0);
    }
    if (figures_is_on(worker, thread, goroutine->g))
        figures_update(worker);
    else
        figures_arrive(worker, thread, goroutine);
    return thread;
}

static void leave(struct worker *worker, struct goroutine *goroutine,
                  enum hwp_goroutine_state state)
{
    struct thread *thread = goroutine ? catch_up(worker, goroutine) : NULL;
    if (!thread)
        return;
    nodes_bank(worker);
    figures_leave(worker, state);
    thread_release(thread);
}

/* Ends the calls that lie deeper than `depth`. */
static void unwind(struct worker *worker, struct goroutine *goroutine, uint32_t depth)
{
    struct thread *thread = go_claim();
    if (!thread)
        return;
    go_begin_work(worker, thread, goroutine, 0);
    go_unwind(worker, depth, false);
    go_end_work(worker);
}

/* gogo(buf) goes on with a goroutine, also after a recover, where its stack pointer has risen. */
static void resume(struct worker *worker)
{
    uintptr_t buffer = ((const uintptr_t *)worker->sp)[1];
    uintptr_t g = *(const uintptr_t *)(buffer + GO_GOBUF_G);
    struct goroutine *goroutine = with_open_calls(worker, g);
    if (!goroutine)
        return;
    uint32_t depth = go_depth_of(g, *(const uintptr_t *)(buffer + GO_GOBUF_SP));
    if (goroutine->top->depth > depth) {
        unwind(worker, goroutine, depth);
    } else if (go_state.follows_scheduler && (worker->g != g || goroutine->worker != worker)) {
        struct thread *thread = catch_up(worker, goroutine);
        if (thread) {
            figures_arm(worker);
            thread_release(thread);
        }
    }
}

static void end(struct worker *worker)
{
    struct goroutine *goroutine = goroutine_find(worker->registers.arguments[0]);
    if (!goroutine)
        return;
    if (goroutine_has_calls(goroutine))
        unwind(worker, goroutine, 0);
    goroutine->top = goroutine->calls; /* even if this thread cannot record them */
    goroutine->task = 0;
    goroutine->worker = NULL; /* the next goroutine of this g has another id */
    goroutine_trim(goroutine);
}

/* casgstatus(g, from, to). A goroutine stays on its thread in a system call, and while its stack is
 * copied. It goes from waiting straight to running after work for the collector. */
static void change_status(struct worker *worker)
{
    const uintptr_t *arguments = worker->registers.arguments;
    uint32_t from = (uint32_t)arguments[1], to = (uint32_t)arguments[2];
    bool matters = to == G_RUNNABLE || to == G_WAITING || (to == G_RUNNING && from == G_WAITING);
    struct goroutine *goroutine = matters ? with_open_calls(worker, arguments[0]) : NULL;
    if (!goroutine || fork_guard_phase() != PHASE_MEASURING)
        return;
    if (to == G_RUNNING)
        figures_stay(worker, goroutine);
    else if (from != G_WAITING && goroutine->worker == worker)
        leave(worker, goroutine, to == G_WAITING ? HWP_GOROUTINE_BLOCKED : HWP_GOROUTINE_RUNNABLE);
    else if (to == G_RUNNABLE && !goroutine->worker && go_state.tells_runnable)
        figures_make_runnable(worker, goroutine);
}

static void preempt(struct worker *worker)
{
    leave(worker, with_open_calls(worker, worker->registers.arguments[0]), HWP_GOROUTINE_RUNNABLE);
}

static void switch_coroutine(struct worker *worker)
{
    leave(worker, with_open_calls(worker, worker->registers.arguments[0]), HWP_GOROUTINE_BLOCKED);
}

/* A measured function may be called inside a task, so a goroutine with no open call has one too. */
static void change_task(struct worker *worker, uint8_t from, uint8_t to)
{
    uintptr_t g = worker->registers.g;
    struct goroutine *goroutine = worker->g == g ? worker->goroutine : goroutine_find(g);
    if (!goroutine || goroutine->task != from)
        return;
    struct thread *thread = goroutine_has_calls(goroutine) ? catch_up(worker, goroutine) : NULL;
    goroutine->task = to;
    worker->slow_paths = UINT64_MAX;
    if (thread) {
        figures_arm(worker);
        thread_release(thread);
    }
}

static void enter_syscall(struct worker *worker)
{
    change_task(worker, 0, HWP_GOROUTINE_SYSCALL);
}

static void exit_syscall(struct worker *worker)
{
    if (probe_current->recording->events.waits)
        go_waits_end_system_call(worker, with_open_calls(worker, worker->registers.g));
    change_task(worker, HWP_GOROUTINE_SYSCALL, 0);
}

static void enter_assist(struct worker *worker)
{
    change_task(worker, 0, HWP_GOROUTINE_GC_ASSIST);
}

static void exit_assist(struct worker *worker)
{
    change_task(worker, HWP_GOROUTINE_GC_ASSIST, 0);
}

static void allocate(struct worker *worker)
{
    uintptr_t size = worker->registers.arguments[0];
    uint64_t *counters = thread_software_counters();
    if (counters && size) {
        counters[HWP_COUNTER_ALLOCS]++;
        counters[HWP_COUNTER_ALLOC_BYTES] += size;
    }
}

static void begin_system_call(struct worker *worker)
{
    struct goroutine *goroutine = with_open_calls(worker, worker->registers.g);
    if (goroutine)
        go_waits_begin_system_call(worker, goroutine);
}

static void enter_lock(struct worker *worker)
{
    struct goroutine *goroutine = with_open_calls(worker, worker->registers.g);
    if (goroutine)
        goroutine->lock = worker->registers.arguments[0];
}

static void exit_lock(struct worker *worker)
{
    struct goroutine *goroutine = goroutine_find(worker->registers.g);
    if (goroutine)
        goroutine->lock = 0;
}

static void park(struct worker *worker)
{
    struct goroutine *goroutine = with_open_calls(worker, worker->registers.g);
    if (goroutine && fork_guard_phase() == PHASE_MEASURING)
        go_waits_note_park(worker, goroutine);
}

/* Nothing can wake the goroutine before the hooked function has run. */
static void name_park(struct goroutine *goroutine, enum hwp_wait_kind kind, uint8_t flags)
{
    if (goroutine) {
        goroutine->park_kind = (uint8_t)kind;
        goroutine->park_flags = flags;
    }
}

static void park_for_channel(struct worker *worker)
{
    name_park(with_open_calls(worker, worker->registers.arguments[0]), HWP_WAIT_LOCK,
              HWP_WAIT_CHANNEL);
}

static void park_for_sleep(struct worker *worker)
{
    name_park(with_open_calls(worker, worker->registers.arguments[0]), HWP_WAIT_SLEEP, 0);
}

/* The system call that found the descriptor not ready has just come before. */
static void park_for_poll(struct worker *worker)
{
    struct goroutine *goroutine = with_open_calls(worker, worker->registers.arguments[0]);
    if (goroutine && wait_kind_of_descriptor(goroutine->last_descriptor) == HWP_WAIT_NET)
        name_park(goroutine, HWP_WAIT_NET, 0);
}

const struct go_hook go_hooks[GO_POINT_KINDS] = {
    [GO_HOOK_RESUME] = {arch_go_point, resume},
    [GO_HOOK_PREEMPTED] = {arch_go_point, go_resume_preempted},
    [GO_HOOK_END] = {arch_go_point, end},
    [GO_HOOK_STATUS] = {arch_go_point, change_status},
    [GO_HOOK_PREEMPT] = {arch_go_point, preempt},
    [GO_HOOK_COROUTINE] = {arch_go_point, switch_coroutine},
    [GO_HOOK_SYSCALL_ENTER] = {arch_go_point, enter_syscall},
    [GO_HOOK_SYSCALL_EXIT] = {arch_go_point, exit_syscall},
    [GO_HOOK_ASSIST_ENTER] = {arch_go_point, enter_assist},
    [GO_HOOK_ASSIST_EXIT] = {arch_go_point, exit_assist},
    [GO_HOOK_ALLOCATE] = {arch_go_point, allocate},
    [GO_HOOK_SYSCALL] = {arch_go_point, begin_system_call},
    [GO_HOOK_LOCK_ENTER] = {arch_go_point, enter_lock},
    [GO_HOOK_LOCK_EXIT] = {arch_go_point, exit_lock},
    [GO_HOOK_PARK] = {arch_go_point, park},
    [GO_HOOK_PARKED_CHANNEL] = {arch_go_point, park_for_channel},
    [GO_HOOK_PARKED_SLEEP] = {arch_go_point, park_for_sleep},
    [GO_HOOK_PARKED_POLL] = {arch_go_point, park_for_poll},
};
