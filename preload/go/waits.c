#include "preload/go/waits.h"

#include "preload/collect/wait_hooks.h"
#include "preload/go/points.h"

static struct walk_origin origin_of(const struct worker *worker)
{
    return (struct walk_origin){.pc = *(const uintptr_t *)worker->sp,
                                .sp = worker->sp + sizeof(uintptr_t),
                                .frame = worker->registers.frame,
                                .frames_end =
                                    *(const uintptr_t *)(worker->registers.g + GO_G_STACK_HI)};
}

void go_waits_note_park(struct worker *worker, struct goroutine *goroutine)
{
    struct thread *thread = tls.thread;
    struct goroutine_waits *waits = goroutine_waits(goroutine);
    goroutine->park_kind = goroutine->lock ? HWP_WAIT_LOCK : HWP_WAIT_OTHER;
    goroutine->park_flags = 0;
    if (!waits)
        return;
    waits->park = (struct hwp_wait){.lock = goroutine->lock, .count = 1, .system_call = -1};
    struct walk_origin origin = origin_of(worker);
    if (thread && !thread_is_busy(thread))
        wait_hooks_take_stack(thread, &waits->park, &origin);
}

static void keep(struct goroutine *goroutine, struct hwp_wait *wait, uint64_t position)
{
    struct goroutine_waits *waits = goroutine_waits(goroutine);
    wait->node = goroutine->top->node_ref;
    if (waits)
        wait_log_add(&waits->log, wait, position, goroutine->top->start[0]);
}

void go_waits_add(const struct event_set *events, struct goroutine *goroutine, uint64_t blocked,
                  uint64_t runnable)
{
    enum hwp_wait_kind kind = (enum hwp_wait_kind)goroutine->park_kind;
    goroutine->value[events->wait[kind]] += blocked;
    goroutine->value[events->wait[HWP_WAIT_RUN_QUEUE]] += runnable;
    struct hwp_wait *park = goroutine->waits ? &goroutine->waits->park : NULL;
    if (blocked && park && park->count) {
        park->ticks = blocked;
        park->kind = (uint8_t)kind;
        park->flags = goroutine->park_flags;
        keep(goroutine, park, goroutine->value[0]);
    }
    if (park)
        park->count = 0;
    goroutine->park_kind = HWP_WAIT_OTHER;
}

void go_waits_begin_system_call(struct worker *worker, struct goroutine *goroutine)
{
    const uintptr_t *words = worker->registers.arguments;
    if (go_state.layout.minor_version < GO_FIRST_MINOR_WITH_SYSCALL_IN_GO &&
        !(words = arch_go_system_call_words(words[0], words[1])))
        return;
    long args[WAIT_ARGUMENTS] = {(long)words[1], (long)words[2], (long)words[3]};
    goroutine->last_descriptor = (int32_t)args[0];
    wait_hooks_begin((long)words[0], args);
}

struct keeper {
    const struct worker *worker;
    struct goroutine *goroutine;
};

static void keep_system_call(void *context, struct hwp_wait *wait)
{
    const struct keeper *keeper = context;
    const struct worker *worker = keeper->worker;
    if (keeper->goroutine && keeper->goroutine->worker == worker && worker->thread == tls.thread)
        keep(keeper->goroutine, wait, worker->thread->meter.stored->value[0] + worker->offset[0]);
}

void go_waits_end_system_call(struct worker *worker, struct goroutine *goroutine)
{
    struct thread *thread = wait_hooks_waiting_thread();
    if (!thread)
        return;
    struct walk_origin origin = origin_of(worker);
    thread_claim(thread);
    wait_hooks_end(thread, &origin, keep_system_call, &(struct keeper){worker, goroutine});
    thread_release(thread);
}
