#include "preload/session/calibrate.h"

#include "preload/collect/regions.h"
#include "preload/counters/perf_modes.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/fast_asm.h"
#include "preload/probe/frames.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/stubs.h"
#include "preload/recording/notes.h"
#include "preload/recording/stats.h"

#include <string.h>
#include <sys/param.h>

enum {
    SAMPLES_MIN = 2, /* under a debugger that single-steps, each sample is very slow */
    SAMPLES_MAX = 128,
    SERIES_NS = 200000,
    MULTIPLEX_WAIT_NS = 30000000,
    MULTIPLEX_TRIES = 24,
    TIME_BATCH = 16, /* a clock may move in steps of 10 ns */
};

/* The paths through the probe that are calibrated: each entry_kind, and these. */
enum { PATH_UNPATCHED = ENTRY_KINDS, PATH_SLOW_EXIT, PATH_REREAD_EXIT };

struct calibration {
    struct thread *thread;
    struct function_state *function; /* of arch_dummy */
    struct hwp_node *node, *region_node;
    unsigned batch;
    uint32_t uncalibrated; /* events that never counted through a whole sample */
    int reread_votes;      /* samples of ENTRY_UNKNOWN whose exit read again, minus the others */
};

/* By event: what was charged to the calls themselves, and what they added to their caller. */
struct result {
    int64_t inside[HWP_MAX_EVENTS], around[HWP_MAX_EVENTS];
    int64_t spread[HWP_MAX_EVENTS]; /* of `inside` */
};

static const uint64_t running = HWP_CONTROL_VALID;

static struct event_set *events(void)
{
    return &probe_current->recording->events;
}

/* Makes every value take the fast path. All rows but the first share their buckets, which nothing
 * reads. */
static void take_any_value(struct histogram *histogram)
{
    static uint64_t buckets[2 * HWP_BUCKETS];
    for (unsigned row = 0; row < HWP_ROWS; row++)
        histogram->rows[row] = buckets + (row ? HWP_BUCKETS : 0);
    histogram->fast_count = INT32_MAX;
}

/* Forces the next call to take the path `way` through the probe. */
static void stage(const struct calibration *calibration, unsigned way)
{
    TABLE_FOR_EACH (path, &calibration->thread->paths)
        path->reach = way == ENTRY_UNKNOWN || way == PATH_REREAD_EXIT ? 0 : UINTPTR_MAX;
    calibration->function->stats.on_cpu.fast_count = way == PATH_SLOW_EXIT ? 0 : INT32_MAX;
    calibration->thread->fast_asm.forced_miss = way == PATH_REREAD_EXIT;
    calibration->thread->fast_asm.has_reread = false;
    calibration->thread->ring.chunk->fill = 0;
}

static uint64_t total_of(const struct hwp_node *node, unsigned e)
{
    return node->by_event[e].total + (e ? 0 : node->on_cpu_time);
}

static void empty_region(void)
{
    regions_begin("");
    regions_end("");
    signal_fence(); /* no tail call */
}

/* Between the two slow_path_begin calls, every path runs the same instructions except for those
 * inside `call`. */
__attribute__((noinline)) static void run(struct thread *thread, arch_stub *call, unsigned batch,
                                          uint32_t forced_miss, uint64_t *before)
{
    slow_path_begin(thread, 0);
    memcpy(before, thread->meter.stored->value, sizeof thread->meter.stored->value);
    slow_path_end(thread);
    thread->meter.expected += forced_miss;
    thread->fast_asm.expected += forced_miss;
    thread_release(thread);
    for (unsigned i = 0; i < batch; i++)
        call();
    slow_path_begin(thread, 0);
}

/* Takes one sample. Returns whether it is clean: the calls took no unintended slow path. */
static bool sample(struct calibration *calibration, unsigned way, struct result *out)
{
    struct thread *thread = calibration->thread;
    const struct hwp_node *node =
        way == ENTRY_REGION ? calibration->region_node : calibration->node;
    uint64_t values[HWP_MAX_EVENTS], totals[HWP_MAX_EVENTS], slow_paths = thread->slow_paths;
    stage(calibration, way);
    FOR_EACH_BIT (e, events()->perf | 1)
        totals[e] = total_of(node, e);
    run(thread,
        way == PATH_UNPATCHED ? arch_dummy_body
        : way == ENTRY_REGION ? empty_region
                              : arch_dummy,
        calibration->batch, way == ENTRY_STALE, values);
    FOR_EACH_BIT (e, events()->perf | 1) {
        out->inside[e] = (int64_t)(total_of(node, e) - totals[e]);
        out->around[e] = (int64_t)(thread->meter.stored->value[e] - values[e]);
    }
    if (way == ENTRY_UNKNOWN)
        calibration->reread_votes += thread->fast_asm.has_reread ? 1 : -1;
    static const uint8_t detours[] = {[ENTRY_UNKNOWN] = 1,
                                      [ENTRY_STALE] = 1,
                                      [ENTRY_REGION] = 2,
                                      [PATH_SLOW_EXIT] = 1,
                                      [PATH_REREAD_EXIT] = 2};
    return thread->slow_paths - slow_paths == 2U + detours[way];
}

static void sort(int64_t *values, unsigned count)
{
    for (unsigned sorted = 1; sorted < count; sorted++)
        for (unsigned i = sorted; i && values[i - 1] > values[i]; i--) {
            int64_t larger = values[i - 1];
            values[i - 1] = values[i];
            values[i] = larger;
        }
}

int64_t calibrate_typical(int64_t *values, unsigned count, bool is_time)
{
    sort(values, count);
    unsigned kept = count - count / 4;
    int64_t sum = 0;
    for (unsigned i = 0; i < kept; i++)
        sum += values[i];
    return is_time ? sum / MAX(kept, 1) : values[count / 4];
}

/* The samples in which one event was counted throughout. The first clean sample discards the
 * unclean ones. */
struct series {
    int64_t inside[SAMPLES_MAX], around[SAMPLES_MAX];
    unsigned count;
    bool is_clean;
};

static void series_add(struct series *series, int64_t inside, int64_t around, bool is_clean)
{
    if (is_clean && !series->is_clean)
        series->count = 0;
    series->is_clean |= is_clean;
    if (is_clean == series->is_clean && series->count < SAMPLES_MAX) {
        series->inside[series->count] = inside;
        series->around[series->count++] = around;
    }
}

/* Takes samples until each event has enough. Multiplexed events may need a while. */
static void collect(struct calibration *calibration, unsigned way, struct series *by_event)
{
    uint64_t start = clock_now(), enough = clock_ticks(SERIES_NS),
             patience = clock_ticks(MULTIPLEX_WAIT_NS);
    for (unsigned tries = 1;; tries++) {
        struct result one;
        calibration->thread->partial_events = 0;
        bool is_clean = sample(calibration, way, &one), lacks_some = false, lacks_clean = false;
        FOR_EACH_BIT (e, events()->perf | 1) {
            if (!(calibration->thread->partial_events >> e & 1))
                series_add(&by_event[e], one.inside[e], one.around[e], is_clean);
            lacks_some |= by_event[e].count < SAMPLES_MIN && !(calibration->uncalibrated >> e & 1);
            lacks_clean |= !by_event[e].is_clean;
        }
        uint64_t elapsed = clock_now() - start;
        bool has_enough = elapsed > enough || tries >= SAMPLES_MAX;
        if (lacks_some ? elapsed > patience && tries >= MULTIPLEX_TRIES
                       : has_enough && (!lacks_clean || tries >= 2 * SAMPLES_MIN))
            return;
    }
}

static struct result measure(struct calibration *calibration, unsigned way)
{
    struct series by_event[HWP_MAX_EVENTS];
    FOR_EACH_BIT (e, events()->perf | 1)
        by_event[e].count = by_event[e].is_clean = 0;
    tls.in_library--;
    tls_publish();
    collect(calibration, way, by_event);
    tls.in_library++;
    tls_publish();

    struct result result = {0};
    FOR_EACH_BIT (e, events()->perf | 1) {
        struct series *series = &by_event[e];
        unsigned count = series->count;
        calibration->uncalibrated |= (uint32_t)!count << e;
        if (!count)
            continue;
        result.inside[e] = calibrate_typical(series->inside, count, !e) / calibration->batch;
        result.around[e] = calibrate_typical(series->around, count, !e) / calibration->batch;
        result.spread[e] =
            (series->inside[count * 3 / 4] - series->inside[count / 4]) / calibration->batch;
    }
    return result;
}

/* The dummy function's own return instruction is not overhead. Its cost is estimated as half of
 * what two more branches add. */
static void find_counter_overheads(struct calibration *calibration, const struct result *bare,
                                   const struct result *fast, struct overheads *overheads)
{
    arch_dummy_body = arch_dummy_call;
    struct result longer = measure(calibration, PATH_UNPATCHED);
    arch_dummy_body = arch_dummy_return;
    struct result slow_exit = measure(calibration, PATH_SLOW_EXIT), entries[ENTRY_KINDS] = {*fast};
    for (unsigned kind = ENTRY_FAST + 1; kind < ENTRY_KINDS; kind++)
        entries[kind] = measure(calibration, kind);
    /* Where nearly every exit reads again, each entry kind's overhead already includes that. */
    bool is_apart =
        calibration->thread->idle_state == THREAD_FAST_ASM && calibration->reread_votes <= 0;
    struct result reread_exit =
        is_apart ? measure(calibration, PATH_REREAD_EXIT) : entries[ENTRY_UNKNOWN];

    FOR_EACH_BIT (e, events()->perf & ~calibration->uncalibrated) {
        int64_t own_return = MAX(longer.around[e] - bare->around[e], 0) / 2;
        for (unsigned kind = 0; kind < ENTRY_KINDS; kind++) {
            overheads->entry[kind].inner[e] =
                entries[kind].inside[e] - (kind == ENTRY_REGION ? 0 : own_return);
            overheads->entry[kind].whole[e] = entries[kind].around[e] - bare->around[e];
        }
        overheads->slow_exit[e] = slow_exit.around[e] - fast->around[e];
        overheads->reread_exit[e] = reread_exit.inside[e] - entries[ENTRY_UNKNOWN].inside[e];
    }
}

static struct result find_overheads(struct calibration *calibration, struct overheads *overheads)
{
    arch_dummy_body = arch_dummy_return;
    struct result bare = measure(calibration, PATH_UNPATCHED),
                  fast = measure(calibration, ENTRY_FAST);
    overheads->inner_ticks = (uint64_t)fast.inside[0];
    overheads->outer_ticks = (uint64_t)MAX(fast.around[0] - bare.around[0] - fast.inside[0], 0);
    if (events()->perf)
        find_counter_overheads(calibration, &bare, &fast, overheads);
    return fast;
}

static bool open_calibration(struct probe *probe, struct calibration *calibration, bool may_map)
{
    *calibration = (struct calibration){.batch = events()->perf ? 1 : TIME_BATCH};
    struct thread *thread = calibration->thread =
        thread_open_for_calibration(probe, &running, may_map);
    /* These two are in no list of functions. */
    regions_calibration_site.function = arch_dummy_site.function =
        recording_alloc(probe->recording, sizeof(struct hwp_function));
    if (!thread || !arch_dummy_site.function)
        return false;
    struct function_state *region = call_tree_function(thread, &regions_calibration_site);
    const struct table_entry *path = region ? call_tree_find(thread, region) : NULL;
    calibration->region_node = path ? path->value : NULL;
    calibration->function = call_tree_function(thread, &arch_dummy_site);
    path = calibration->function ? call_tree_find(thread, calibration->function) : NULL;
    if (!calibration->region_node || !path)
        return false;
    calibration->node = path->value;
    take_any_value(&calibration->function->stats.on_cpu);
    FOR_EACH_BIT (e, events()->per_call)
        take_any_value(calibration->function->stats.by_event[e]);
    return true;
}

static void describe(const struct overheads *overheads, const struct result *fast)
{
    enum { NOISE_PART = 2 }; /* an inexact overhead may be off by half */
    enum { COLD_NS = 25 };   /* a sampled call finds the probe's branches and code cold */
    FOR_EACH_BIT (e, 1 | (1U << events()->cpu)) {
        events()->of[e].probe_inner = overheads->inner_ticks;
        events()->of[e].probe_outer = overheads->outer_ticks;
        events()->of[e].probe_noise =
            MAX(overheads->inner_ticks / NOISE_PART, 1) +
            (probe_current->recording->settings.budget_ppm ? clock_ticks(COLD_NS) : 0);
    }
    /* The kernel's path through a read() varies, even if it did not in these few samples. */
    const struct perf_plan *plan = &probe_current->counters->perf;
    uint32_t never_exact = plan->hardware_by_read & plan->with_kernel;
    FOR_EACH_BIT (e, events()->perf) {
        const struct entry_overhead *overhead = &overheads->entry[ENTRY_FAST];
        events()->of[e].probe_inner = (uint64_t)MAX(overhead->inner[e], 0);
        events()->of[e].probe_outer = (uint64_t)MAX(overhead->whole[e] - overhead->inner[e], 0);
        events()->of[e].probe_noise =
            fast->spread[e] || never_exact >> e & 1
                ? MAX((uint64_t)fast->spread[e], events()->of[e].probe_inner / NOISE_PART)
                : 0;
    }
}

/* Calibrates one way of reading the counters. Returns whether they were read in user space. */
static bool calibrate_one_way(struct probe *probe, bool may_map, bool is_usual)
{
    struct calibration calibration;
    bool is_open = open_calibration(probe, &calibration, may_map),
         user_reads = is_open && calibration.thread->meter.perf.user_reads;
    if (is_open) {
        struct overheads found = {0};
        tls.thread = calibration.thread;
        struct result fast = find_overheads(&calibration, &found);
        tls.thread = NULL;
        probe->counters
            ->overheads[perf_modes_leave_out_kernel(&probe->counters->perf)][user_reads] = found;
        if (is_usual)
            describe(&found, &fast);
        if (is_usual && calibration.uncalibrated)
            notes_warn(probe->recording, NULL,
                       "some perf events did not count during calibration, so their figures "
                       "include the probe's own share");
    }
    if (calibration.thread)
        meter_close(&calibration.thread->meter);
    return user_reads;
}

/* For threads that start after the program has lost the right to count kernel mode. Their overhead
 * excludes the kernel's part of each system call that a reading makes. */
static void calibrate_user_mode(struct probe *probe, bool has_user_reads)
{
    bool makes_system_calls = events()->faults;
    for (uint32_t g = 0; g < probe->counters->perf.count; g++)
        makes_system_calls |= !probe->counters->perf.layouts[g].user_reads;
    if (!(probe->counters->perf.with_kernel & ~probe->counters->perf.kernel_only)) {
        memcpy(probe->counters->overheads[true], probe->counters->overheads[false],
               sizeof probe->counters->overheads[true]);
        return;
    }
    perf_modes_force_user(&probe->counters->perf, true);
    if (has_user_reads && makes_system_calls)
        calibrate_one_way(probe, true, false);
    else
        probe->counters->overheads[true][true] = probe->counters->overheads[false][true];
    calibrate_one_way(probe, false, false);
    perf_modes_force_user(&probe->counters->perf, false);
}

void calibrate(struct probe *probe)
{
    arch_dummy_site.stub = probe->stub;
    arch_dummy_site.resume = (uintptr_t)arch_dummy_resume;
    /* A thread that finds no locked memory falls back on read(). */
    bool has_user_reads = calibrate_one_way(probe, true, true);
    if (has_user_reads)
        calibrate_one_way(probe, false, false);
    calibrate_user_mode(probe, has_user_reads);
}
