/* interface: the functions behind include/hwprof.h. */
#include "hwprof.h"

#include "common/window/window.h"
#include "preload/base/aside.h"
#include "preload/base/filter.h"
#include "preload/base/sys.h"
#include "preload/config.h"
#include "preload/modules/planner.h"
#include "preload/probe/observer.h"
#include "preload/probe/probe.h"
#include "preload/probe/regions.h"
#include "preload/probe/visit.h"
#include "preload/process.h"
#include "preload/recording/arena.h"

static void run_command(void *command)
{
    window_command(arena_header, arena_header->used, process_gate.pid,
                   *(enum window_command *)command);
}

static void command(enum window_command which)
{
    if (!process_adopt() || process_phase() != PROCESS_MEASURING || !filter_spares_libc())
        return;
    struct thread *thread = tls.thread ? probe_claim() : NULL;
    if (thread)
        visit_arrive(thread, 0);
    aside_run(run_command, &which);
    if (thread) {
        visit_obey_own_command(thread);
        visit_depart(thread);
        thread_release(thread);
    }
}

static void start(void)
{
    command(WINDOW_START);
}

static void stop(void)
{
    command(WINDOW_STOP);
}

static void reset(void)
{
    command(WINDOW_RESET);
}

static size_t read_counters(struct hwprof_counter *counters, size_t capacity)
{
    struct thread *thread = probe_claim();
    if (!thread)
        return 0;
    visit_arrive(thread, 0);
    const uint64_t *values = thread->meter.record->value;
    size_t count = 0;
    FOR_EACH_BIT (e, sources.available & (uint32_t)thread->meter.reading.valid) {
        uint64_t value = e && e == sources.cpu ? values[0] - values[e] : values[e];
        if (sources.of[e].flags & HWP_EVENT_TICKS)
            value = ticks_scale(value, 1000000000, clock_rate());
        if (count < capacity && !(sources.of[e].flags & HWP_EVENT_UNAVAILABLE))
            counters[count++] = (struct hwprof_counter){config.events.specs[e].name, value};
    }
    visit_depart(thread);
    thread_release(thread);
    return count;
}

static void start_measuring(void *unused)
{
    (void)unused;
    if (!planner_lock())
        return;
    process_start_measuring();
    planner_unlock();
    if (sys_thread_count() > 1)
        observer_start();
}

__attribute__((visibility("default"))) const struct hwprof_api *hwprof_interface(void);

const struct hwprof_api *hwprof_interface(void)
{
    static const struct hwprof_api api = {sizeof api, regions_begin, regions_end,  start,
                                          stop,       reset,         read_counters};
    if (planner && process_adopt() && process_phase() == PROCESS_IDLE && filter_spares_libc())
        aside_run(start_measuring, NULL);
    return process_phase() >= PROCESS_MEASURING ? &api : NULL;
}
