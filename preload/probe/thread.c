#include "preload/probe/thread.h"

#include "common/control/window.h"
#include "preload/os/list.h"
#include "preload/os/own_stack.h"
#include "preload/os/signal_block.h"
#include "preload/os/syscall.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/fibers.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/frames.h"
#include "preload/probe/slow_path.h"

#include <sys/prctl.h>

enum {
    SEPARATE_THREADS_MAX = 1024, /* later threads reuse the hwp_thread of an ended one */
    MAPPINGS_MAX = 16384, /* of event pages; the kernel allows a process 65,530 mappings in all */
    THREAD_SIDE_STACK_BYTES = 64 << 10,
    TABLES = 5,
    LOGGED_WAITS = 32,
};

/* One mapping, of which a thread touches little. */
struct thread_memory {
    char side_stack[THREAD_SIDE_STACK_BYTES];
    struct thread thread;
    struct frame frames[FRAMES_FIRST];
    struct table_entry tables[TABLES][TABLE_FIRST_ENTRIES];
    struct hwp_chunk spare_chunk;
    _Alignas(16) char wait_scratch[WAIT_SCRATCH_BYTES];
    struct hwp_wait waits[LOGGED_WAITS];
    struct wait_mark wait_marks[LOGGED_WAITS];
    struct perf_group groups[];
};

struct probe *probe_current;

static struct thread *create(struct probe *probe, const uint64_t *control)
{
    struct hwp_thread *stored = recording_alloc_lines(probe->recording, sizeof *stored);
    size_t size =
        sizeof(struct thread_memory) + probe->counters->perf.count * sizeof(struct perf_group);
    struct thread_memory *memory = stored ? memory_map(size) : NULL;
    if (!memory)
        return NULL;
    struct thread *thread = &memory->thread;
    thread->probe = probe;
    thread->recording = thread->meter.recording = probe->recording;
    thread->events = thread->meter.events = &probe->recording->events;
    thread->meter.counters = probe->counters;
    thread->life = LIFE_LOCKED;
    thread->side_stack_end = memory->side_stack + THREAD_SIDE_STACK_BYTES;
    thread->wait_scratch = memory->wait_scratch;
    thread->waits.log = (struct wait_log){0, LOGGED_WAITS, memory->waits, memory->wait_marks};
    thread->top = thread->frames = memory->frames;
    thread->frames_end = thread->frames + FRAMES_FIRST;
    thread->frames[0].flags = FRAME_FILLED;
    struct table *tables[TABLES] = {&thread->paths, &thread->functions, &thread->nodes,
                                    &thread->paused_paths, &thread->stacks};
    for (unsigned i = 0; i < TABLES; i++)
        table_open(tables[i], memory->tables[i]);
    ring_open(&thread->ring, probe->recording, &memory->spare_chunk);
    thread->meter.stored = stored;
    thread->meter.control = control;
    thread->meter.perf.groups = memory->groups;
    stored->control = *control;
    stored->first_ticks = thread->random = clock_now();
    return thread;
}

static void open_counters(struct thread *thread, bool may_map)
{
    struct hwp_thread *stored = thread->meter.stored;
    uint64_t control = *thread->meter.control;
    if (window_generation(control) != window_generation(stored->control)) {
        call_tree_clear(thread);
        stored->lives = 0;
    }
    stored->control = control;
    thread->frames[0].sp = own_stack_top();
    thread->ring.generation = window_generation(control);
    stored->tid = thread->tid = (uint32_t)sys(gettid, 0);
    stored->lives++;
    sys(prctl, PR_GET_NAME, (long)stored->name);
    meter_open(&thread->meter, may_map);
    thread->blocks = thread->meter.sched.blocks;
    waits_leave_calls(thread);
    waits_advance(thread, (uint64_t[HWP_MAX_EVENTS]){0});
    stored->flags = 0;
    thread->state = thread->idle_state = THREAD_FAST_C;
    thread_unlock_counters(thread);
}

struct thread *thread_open_for_calibration(struct probe *probe, const uint64_t *control,
                                           bool may_map)
{
    struct thread *thread = create(probe, control);
    if (thread) {
        thread->is_calibration = true;
        open_counters(thread, may_map);
    }
    return thread;
}

static struct thread *revive(struct probe *probe)
{
    if (probe->thread_count < SEPARATE_THREADS_MAX)
        return NULL;
    for (struct thread *thread = LIST_FIRST(&probe->threads); thread; thread = thread->next) {
        uint32_t ended = LIFE_ENDED;
        if (thread->life == LIFE_ENDED &&
            __atomic_compare_exchange_n(&thread->life, &ended, LIFE_LOCKED, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return thread;
    }
    return NULL;
}

static void bind(struct thread *thread)
{
    struct hwp_thread *stored = thread ? thread->meter.stored : NULL;
    tls.thread = thread;
    tls.own_skip_counters = thread ? thread->skip_counters : NULL;
    tls.software_counters = stored ? stored->software_counters : NULL;
    tls_publish();
}

static struct thread *adopt(struct probe *probe)
{
    tls.ended = true; /* keeps a signal handler from adopting the thread a second time */
    signal_fence();
    struct thread *revived = revive(probe),
                  *thread = revived ? revived : create(probe, &probe->recording->header->control);
    if (thread) {
        struct hwp_thread *stored = thread->meter.stored;
        uint32_t live = __atomic_add_fetch(&thread->probe->live_count, 1, __ATOMIC_RELAXED);
        if (!thread->skip_counters && thread->recording->skip_slots) {
            thread->skip_counters = recording_alloc_lines(
                thread->recording, thread->recording->skip_slots * sizeof *thread->skip_counters);
            recording_publish(thread->recording, &stored->skip_counters, thread->skip_counters);
        }
        open_counters(thread, live * (1 + (uint32_t)__builtin_popcount(thread->events->perf)) <=
                                  MAPPINGS_MAX);
        if (!revived) {
            __atomic_add_fetch(&probe->thread_count, 1, __ATOMIC_RELAXED);
            LIST_PUSH(&probe->threads, thread, thread);
            LIST_PUSH(&thread->recording->header->threads, stored,
                      recording_ref(thread->recording, stored));
        }
        probe->ops->watch_thread(thread);
        bind(thread);
    }
    tls.ended = false;
    return thread;
}

/* A handler that forks must find the state bound and claimed, or not begun: the child goes back to
 * what was interrupted, and has no perf pages unless thread_detach has replaced them. */
struct thread *thread_adopt(struct probe *probe)
{
    if (tls.ended || thread_local_is_shared())
        return NULL;
    struct saved_signals saved;
    signal_block(&saved);
    struct thread *thread = NULL;
    if (probe == probe_current && fork_guard_phase() == PHASE_MEASURING)
        thread = tls.thread ?: adopt(probe); /* a handler may have come first */
    if (thread && thread_is_busy(thread)) /* and switched to a fiber that is still in the probe */
        thread = NULL;
    if (thread)
        thread_claim(thread);
    signal_unblock(&saved);
    return thread;
}

void thread_reserve(struct thread *thread)
{
    enum { PATHS = 2048, FUNCTIONS = 512, DEPTH = 1024, KEPT_BYTES = 192 << 10 };
    table_reserve(&thread->paths, PATHS);
    table_reserve(&thread->nodes, PATHS);
    table_reserve(&thread->functions, FUNCTIONS);
    frames_reserve_depth(thread, DEPTH);
    memory_reserve(KEPT_BYTES);
}

bool thread_lock_counters(struct thread *thread)
{
    uint32_t live = LIFE_LIVE;
    return __atomic_compare_exchange_n(&thread->life, &live, LIFE_LOCKED, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

void thread_unlock_counters(struct thread *thread)
{
    __atomic_store_n(&thread->life, LIFE_LIVE, __ATOMIC_RELEASE);
}

void thread_retire(struct thread *thread)
{
    frames_repair(thread);
    while (thread->top > thread->frames)
        frames_abandon(thread);
    fibers_abandon_all(thread);
    ring_close(&thread->ring);
    meter_close(&thread->meter);
    thread->meter.stored->flags |= HWP_THREAD_ENDED;
    __atomic_sub_fetch(&thread->probe->live_count, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&thread->life, LIFE_ENDED, __ATOMIC_RELEASE);
}

void thread_end(void)
{
    struct thread *thread = tls.thread;
    tls.ended = true;
    bind(NULL);
    while (!thread_lock_counters(thread))
        sys_nap(10000);
    sys(prctl, PR_GET_NAME, (long)thread->meter.stored->name);
    sched_check_word(&thread->meter.sched);
    slow_path_begin(thread, 0);
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--)
        if (!(frame->flags & FRAME_REGION)) /* pthread_exit has ended the calls that it unwound */
            frames_mark_late(frame);
    thread_retire(thread);
}

void thread_detach(struct thread *thread)
{
    perf_disown(&thread->meter.perf, true);
    if (thread->meter.sched.page)
        memory_replace(thread->meter.sched.page, memory_page_size);
}

void threads_disown(const struct probe *parent)
{
    for (struct thread *thread = parent->threads; thread; thread = thread->next) {
        perf_disown(&thread->meter.perf, false);
        run_queue_close(&thread->meter.sched.run_queue);
    }
    bind(NULL);
}
