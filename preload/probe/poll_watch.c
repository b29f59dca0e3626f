/* poll_watch: the hooks that tell of instances between their polls. See polls.h.
 *
 * They run on every call of the allocator and of every coroutine, so each first rules out, with no
 * claim and no lock, that the call concerns an instance. */
#include "preload/probe/await_regions.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/polls.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"

/* In a larger block, a dropped future is found only when another takes its address. */
enum { SEARCHED_BYTES_MAX = 256 << 10 };

static struct thread *begin_work(void)
{
    struct thread *thread = probe_claim();
    if (thread)
        slow_path_begin(thread, 0);
    return thread;
}

static void end_work(struct thread *thread)
{
    slow_path_end(thread);
    thread_release(thread);
}

/* NULL unless the thread measures, and is not in the probe. */
static struct thread *idle_thread(void)
{
    struct thread *thread = tls.thread;
    return thread && fork_guard_phase() == PHASE_MEASURING && !thread_is_busy(thread) ? thread
                                                                                      : NULL;
}

static struct instance *find_any(uintptr_t address, size_t size, bool is_idle)
{
    if (!probe_current->instances || !address)
        return NULL;
    struct instance *found = NULL;
    for (uintptr_t granule = address >> INSTANCES_GRANULE_BITS;
         !found && granule <= (address + size - 1) >> INSTANCES_GRANULE_BITS; granule++)
        found = instances_find(instances_list(probe_current, granule << INSTANCES_GRANULE_BITS),
                               address, size, NULL, is_idle);
    return found;
}

static uintptr_t before_other_body(struct registers *registers)
{
    struct thread *thread = idle_thread();
    if (!thread || !await_regions_poll(thread))
        return 0;
    thread_claim(thread);
    bool is_over = coroutines_top_is_over(thread, registers, arch_argument(registers, 0));
    thread_release(thread);
    if (is_over && (thread = begin_work())) {
        coroutines_hand_over(thread, registers);
        end_work(thread);
    }
    return 0;
}

static uintptr_t before_destroy(struct registers *registers)
{
    uintptr_t address = arch_argument(registers, 0);
    struct thread *thread = find_any(address, 1, false) ? begin_work() : NULL;
    if (thread) {
        coroutines_finish(thread, address, false);
        end_work(thread);
    }
    return 0;
}

static void drop_futures(uintptr_t address, size_t size)
{
    struct thread *thread =
        size && size <= SEARCHED_BYTES_MAX && find_any(address, size, true) ? begin_work() : NULL;
    if (thread) {
        polls_drop(thread, address, size);
        end_work(thread);
    }
}

static uintptr_t before_drop(struct registers *registers)
{
    drop_futures(arch_argument(registers, 0), 1);
    return 0;
}

static uintptr_t before_dealloc(struct registers *registers)
{
    drop_futures(arch_argument(registers, 0), arch_argument(registers, 1));
    return 0;
}

/* A ramp's first call allocates the frame. */
static uintptr_t before_new(struct registers *registers)
{
    const struct thread *thread = idle_thread();
    if (!thread || !(thread->top->flags & FRAME_POLL) || thread->top->poll.address)
        return 0;
    const struct site *ramp = thread->top->poll.site;
    return registers->return_address - (ramp->module->load_bias + ramp->file_vaddr) < ramp->size;
}

/* These two take no reading where the thread is in the instance's own poll, which is still open. */
static void after_new(const struct registers *registers, uintptr_t token)
{
    (void)token;
    struct thread *thread = idle_thread();
    if (!thread || !(thread->top->flags & FRAME_POLL) || thread->top->poll.address ||
        !arch_result(registers))
        return;
    thread_claim(thread);
    coroutines_place_frame(thread, arch_result(registers));
    thread_release(thread);
}

static uintptr_t before_delete(struct registers *registers)
{
    uintptr_t address = arch_argument(registers, 0);
    struct thread *thread = idle_thread();
    if (thread && address && thread->ended_coroutine.address == address)
        thread->ended_coroutine.site->frees_are_seen = true;
    if (thread && thread->top->flags & FRAME_POLL && thread->top->poll.address == address &&
        thread->top->poll.instance && !thread->top->poll.instance->has_ended) {
        thread_claim(thread);
        coroutines_finish(thread, address, true);
        thread_release(thread);
    } else if (find_any(address, 1, false) && (thread = begin_work())) {
        coroutines_finish(thread, address, true);
        end_work(thread);
    }
    return 0;
}

const struct hook *poll_watch_hook(struct async_role role)
{
    static const struct hook hooks[] = {
        [ASYNC_OTHER_BODY] = {.before = before_other_body},
        [ASYNC_DESTROY] = {.before = before_destroy},
        [ASYNC_DROP] = {.before = before_drop},
        [ASYNC_DEALLOC] = {.before = before_dealloc},
        [ASYNC_NEW] = {.before = before_new, .after = after_new},
        [ASYNC_DELETE] = {.before = before_delete},
    };
    return &hooks[role.kind];
}
