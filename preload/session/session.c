#include "preload/session/session.h"

#include "preload/collect/live_heap.h"
#include "preload/os/syscall.h"
#include "preload/probe/budget_children.h"
#include "preload/probe/stubs.h"
#include "preload/probe/thread.h"
#include "preload/recording/file.h"
#include "preload/recording/header.h"
#include "preload/recording/notes.h"
#include "preload/session/calibrate.h"

static void enter_phase(struct session *session, enum phase phase)
{
    session->phase = phase;
    fork_guard_enter(phase);
}

struct session *session_open(const struct probe_ops *ops)
{
    static struct session first;
    static struct counters counters;
    first.probe = (struct probe){&first.recording, &counters, ops, .stub = arch_enter};
    probe_current = &first.probe;
    fork_guard_start();
    enter_phase(&first, PHASE_IDLE);
    return &first;
}

void session_start_measuring(struct session *session)
{
    clock_settle();
    sched_start(&session->probe.counters->sched, &session->recording.events);
    header_describe_events(&session->recording);
    fast_asm_start(&session->probe);
    enter_phase(session, PHASE_MEASURING);
    calibrate(&session->probe);
    header_describe_events(&session->recording);
}

void session_stop_measuring(struct session *session, const char *why)
{
    session->why_only_counting = why;
    if (session->recording.header)
        notes_warn(&session->recording, NULL, why);
    else
        clock_avoid_cpu();
    enter_phase(session, PHASE_COUNTING);
}

void session_forked(void)
{
    /* An emulator may not wipe the guard. */
    if (fork_guard.pid && fork_guard.pid != sys(getpid, 0))
        fork_guard.fast_asm = fork_guard.fast_c = fork_guard.paused = fork_guard.pid = 0;
    if (fork_guard.pid)
        return;
    fork_guard.phase = PHASE_FORKED;
    tls.own_skip_counters = NULL;
    tls.software_counters = NULL;
    tls.sharing = SHARED_WITH_NONE;
    tls_publish();
    if (tls.thread) { /* a signal handler may have forked, and go back into the probe */
        thread_detach(tls.thread);
        file_detach(tls.thread->recording);
    }
}

/* Calls that were open at the fork belong to the parent. The child only returns from them. */
static void inherit(struct session *child, const struct session *parent)
{
    const struct probe *probe = &parent->probe;
    child->probe = (struct probe){&child->recording,
                                  probe->counters,
                                  probe->ops,
                                  probe->stub,
                                  .take_stack = probe->take_stack,
                                  .polls = probe->polls};
    child->phase = parent->phase;
    child->why_only_counting = parent->why_only_counting;
    child->recording.settings = parent->recording.settings;
    child->recording.skip_slots = parent->recording.skip_slots;
    child->recording.events = parent->recording.events;
    threads_disown(probe);
    if (child->phase == PHASE_COUNTING)
        clock_avoid_cpu();
}

bool session_adopt(bool (*prepare)(struct session *child, const struct session *parent))
{
    uint32_t phase = fork_guard_phase();
    if (phase != PHASE_FORKED)
        return phase != PHASE_ADOPTING;
    bool is_in_probe = (tls.thread && thread_is_busy(tls.thread)) || live_heap_is_busy();
    if (is_in_probe || tls.sharing == SHARED_FROM_NOW_ON ||
        !__atomic_compare_exchange_n(&fork_guard.phase, &phase, PHASE_ADOPTING, false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    struct session *parent = session_current(), *child = memory_keep(sizeof *child);
    if (!child)
        return false;
    inherit(child, parent);
    child->parent = parent;
    signal_fence();
    probe_current = &child->probe;
    if (!prepare(child, parent))
        return false;
    recording_unmap(&parent->recording);
    child->parent = NULL;
    budget_children_adopt(&child->recording);
    modules_record_again(&child->recording);
    sites_record_again(&child->recording);
    live_heap_adopt(&child->recording);
    fork_guard_enter(child->phase);
    return true;
}

bool session_owns_recording(const struct session *session)
{
    long pid = sys(getpid, 0);
    return session->recording.header && fork_guard.pid && (pid == fork_guard.pid || pid < 0);
}

void session_close(struct session *session)
{
    enter_phase(session, PHASE_IDLE);
    arch_leave_fast_path();
}
