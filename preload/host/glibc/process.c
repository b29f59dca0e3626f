#include "preload/host/glibc/process.h"

#include "common/util/shell_word.h"
#include "preload/go/go.h"
#include "preload/host/glibc/ancestors.h"
#include "preload/host/glibc/create_file.h"
#include "preload/host/glibc/events/perf_layout.h"
#include "preload/host/glibc/identity.h"
#include "preload/host/glibc/libgcc.h"
#include "preload/host/glibc/log_line.h"
#include "preload/host/glibc/modules/selection.h"
#include "preload/host/glibc/modules/take_off.h"
#include "preload/host/glibc/monitor/connection.h"
#include "preload/host/glibc/monitor/watch.h"
#include "preload/host/glibc/run.h"
#include "preload/host/glibc/side_stack.h"
#include "preload/host/glibc/signals/bus_error.h"
#include "preload/host/glibc/thread_end.h"
#include "preload/host/glibc/threads.h"
#include "preload/host/glibc/variant.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"
#include "preload/probe/budget_children.h"
#include "preload/recording/file.h"
#include "preload/recording/lost_children.h"
#include "preload/recording/notes.h"

#include <stdio.h>
#include <string.h>
#include <sys/single_threaded.h>

static bool recording_failed, is_fork_of_recorded;
static struct lost_children *lost_children; /* of this process, or of an ancestor */

static void send_perf_groups(void *thread)
{
    watch_send_perf_groups(thread);
}

static void watch_thread(struct thread *thread)
{
    thread_end_watch(thread);
    if (thread->events->perf)
        run_on_stack(thread->side_stack_end, send_perf_groups, thread);
    threads_retire_vanished();
}

/* The new events count from 0, so the monitor must not go on reading the old ones. */
static void on_perf_reopen(const struct perf *perf)
{
    struct thread *thread = tls.thread;
    if (!thread || perf != &thread->meter.perf)
        return;
    thread->meter.stored->flags += 1U << HWP_THREAD_REOPENINGS_SHIFT;
    run_on_side_stack(send_perf_groups, thread);
}

void process_start(void)
{
    static const struct probe_ops ops = {.adopt_child = process_adopt,
                                         .watch_thread = watch_thread,
                                         .usual_unwinder = libgcc_unwinder,
                                         .take_off = take_off};
    session_open(&ops)->probe.counters->perf.on_reopen = on_perf_reopen;
    thread_end_start();
    go_signal_filter = bus_error_is_for_go;
}

static void add_to_lineage(void *unused)
{
    (void)unused;
    run_add_process();
}

void process_before_fork(void)
{
    static bool has_tried;
    if (!tls.sharing && !ancestors_have_self()) /* a daemon's master may make no measured call */
        run_on_side_stack(add_to_lineage, NULL);
    if (fork_guard_phase() >= PHASE_IDLE && current_recording()->header &&
        !__atomic_exchange_n(&has_tried, true, __ATOMIC_RELAXED))
        lost_children = lost_children_open(current_recording());
}

bool process_note_lost_child(const struct error *err)
{
    char pid[24];
    snprintf(pid, sizeof pid, "%ld", sys(getpid, 0));
    return !lost_children || lost_children_add(lost_children, pid, err->text);
}

bool process_open_recording(void)
{
    if (!process_adopt() || recording_failed)
        return false;
    struct recording *recording = current_recording();
    if (recording->header)
        return true;
    struct error err;
    recording_failed = create_file(recording, recording->settings.paused, &err) < 0;
    if (recording_failed) {
        if (process_note_lost_child(&err))
            log_line("%s. Nothing is measured; set HWPROF_OUTPUT to a place with room that can be "
                     "written",
                     err.text);
        return false;
    }
    ring_start(recording);
    if (session_current()->why_only_counting)
        notes_warn(recording, NULL, session_current()->why_only_counting);
    if (recording->header->ring_bytes < recording->settings.ring_usual_bytes)
        notes_warn(recording, NULL,
                   "a limit on file size or memory (ulimit -f, ulimit -v) makes the ring "
                   "smaller than HWPROF_RING");
    return true;
}

bool process_start_measuring(void)
{
    if (!process_open_recording())
        return false;
    if (fork_guard_phase() != PHASE_IDLE)
        return true;
    if (current_events()->perf || current_events()->scheduler)
        perf_event_try();
    perf_layout_events();
    session_start_measuring(session_current());
    return true;
}

struct adoption {
    struct session *child;
    const struct session *parent;
    bool is_ready;
};

static void prepare_on_side_stack(void *context)
{
    struct adoption *adoption = context;
    struct recording *recording = &adoption->child->recording;
    const struct hwp_header *parent = adoption->parent->recording.header;
    run.is_first = false;
    is_fork_of_recorded = parent;
    run_add_process();
    selection_forget();
    if (adoption->child->phase == PHASE_IDLE || !parent) { /* it gets a file if it ever matches */
        adoption->is_ready = true;
        return;
    }
    bool paused = parent->control & HWP_CONTROL_PAUSED;
    struct error err;
    if (create_file(recording, paused, &err) < 0) {
        if (process_note_lost_child(&err))
            log_line("%s. This child process is not recorded; the report names any others",
                     err.text);
        if (recording_map(recording, -1, RECORDING_TABLE_BYTES / 32) < 0)
            return;
        struct identity identity = identity_now();
        header_write(recording, &identity, paused);
    }
    ring_start(recording);
    adoption->is_ready = true;
}

static bool prepare_child(struct session *child, const struct session *parent)
{
    struct adoption adoption = {child, parent, false};
    run_on_side_stack(prepare_on_side_stack, &adoption);
    return adoption.is_ready;
}

bool process_adopt(void)
{
    return session_adopt(prepare_child);
}

void process_stop_measuring(const char *why)
{
    if (process_adopt())
        session_stop_measuring(session_current(), why);
}

/* One process says it for the run. A child's own file may be folded, so the advice is not for that.
 */
static void log_where(const char *path)
{
    const char *name = strrchr(path, '/');
    bool is_alone = !selection_has_children() && !strchr(ancestors_lineage() + 1, '/');
    if (!(is_alone && run.is_first) && (is_fork_of_recorded || !log_is_news("recorded to")))
        return;
    char word[SHELL_WORD_BYTES(LOG_LINE_MAX)];
    size_t length = is_alone || !name ? strlen(path) : (size_t)(name + 1 - path);
    shell_word(word, path, length < LOG_LINE_MAX ? length : LOG_LINE_MAX);
    if (is_alone || !name)
        log_line("recorded to %s; to read it: hwprof report %s", path, word);
    else
        log_line(
            "recorded to %s; to read it with the run's other processes: cd %s && hwprof report",
            path, word);
}

static void log_at_exit(void *context)
{
    struct recording *recording = context;
    const char *path = recording->file.path;
    selection_report_misses(true);
    if (*path && file_is_damaged(recording))
        log_line("the recording was lost: '%s' was truncated or overwritten while in use", path);
    else if (*path && file_is_lost(recording))
        log_line("the recording was lost: '%s' has been deleted or moved", path);
    else if (*path)
        log_where(path);
}

/* An exec may fail, and other threads need the whole file meanwhile. */
static bool is_alone(void)
{
    return (!IS_INJECTED && __libc_single_threaded) || host_thread_count() == 1;
}

static void take_last_readings(struct recording *recording, bool wants_names)
{
    if (fork_guard_phase() == PHASE_COUNTING)
        return;
    /* From here on the monitor stores no reading; pairs with its load. */
    __atomic_store_n(&recording->header->end_ticks, clock_now(), __ATOMIC_SEQ_CST);
    threads_take_last_readings(wants_names);
    recording->header->end_ticks = clock_now();
}

void process_end(bool by_exec)
{
    struct recording *recording = current_recording();
    struct hwp_header *header = recording->header;
    if (!by_exec && recording->state != HWP_STATE_EXITED &&
        session_current()->phase == PHASE_MEASURING)
        budget_children_end(&session_current()->probe);
    if (!session_owns_recording(session_current()) || recording->state == HWP_STATE_EXITED)
        return;
    take_last_readings(recording, true);
    header_set_state(recording, by_exec ? HWP_STATE_EXECED : HWP_STATE_EXITED);
    if (!by_exec && seccomp_allows_libc())
        run_on_side_stack(log_at_exit, recording);
    if (!by_exec || is_alone())
        file_cut(recording);
    if (!by_exec && header->monitor_state == HWP_MONITOR_WATCHING)
        header->monitor_state = HWP_MONITOR_FINISHED;
}

void process_goes_on(void)
{
    struct recording *recording = current_recording();
    if (!session_owns_recording(session_current()) || recording->state != HWP_STATE_EXECED)
        return;
    file_extend(recording);
    recording->header->end_ticks = 0;
    header_set_state(recording, HWP_STATE_RUNNING);
}

static long detached_owner;

void process_detach(void)
{
    struct recording *recording = current_recording();
    if (session_owns_recording(session_current())) {
        detached_owner = fork_guard.pid;
        take_last_readings(recording, false);
        header_set_state(recording, HWP_STATE_DETACHED);
    }
    session_close(session_current());
}

void process_release(void)
{
    struct recording *recording = current_recording();
    struct probe *probe = &session_current()->probe;
    if (detached_owner == sys(getpid, 0)) {
        for (struct thread *thread = probe->threads; thread; thread = thread->next)
            if (thread->life != LIFE_ENDED) {
                threads_refresh_name(thread->meter.stored);
                meter_close(&thread->meter);
            }
        file_cut(recording);
        if (recording->header->monitor_state == HWP_MONITOR_WATCHING)
            recording->header->monitor_state = HWP_MONITOR_FINISHED;
    } else {
        threads_disown(probe);
    }
    budget_children_close();
    lost_children_close(lost_children);
    recording_unmap(recording);
    monitor_leave();
}
