#include "preload/go/calibrate.h"

#include "preload/go/points.h"
#include "preload/os/memory.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/slow_path.h"
#include "preload/session/calibrate.h"

#include <string.h>
#include <sys/param.h>

enum { SAMPLES = 96, SAMPLES_MIN = 4, SERIES_NS = 500000, TIME_BATCH = 16, G_WORDS = 128 };

struct calibration {
    struct thread *thread;
    struct site *site;
    const uintptr_t *g;
    unsigned batch;
};

/* By event: what was charged to the calls themselves, and what they added to their caller. */
struct result {
    int64_t inside[HWP_MAX_EVENTS], around[HWP_MAX_EVENTS];
};

static void add_totals(const struct thread *thread, int64_t sign, int64_t *totals)
{
    TABLE_FOR_EACH (entry, &thread->nodes) {
        const struct hwp_node *node = entry->value;
        FOR_EACH_BIT (e, thread->events->perf | 1)
            totals[e] += sign * (int64_t)(node->by_event[e].total + (e ? 0 : node->on_cpu_time));
    }
}

/* `site` is NULL for the function without points. */
__attribute__((noinline)) static void sample(const struct calibration *calibration,
                                             struct site *site, struct result *out)
{
    struct thread *thread = calibration->thread;
    uint64_t before[HWP_MAX_EVENTS];
    *out = (struct result){0};
    thread->ring.chunk->fill = 0;
    thread->partial_events = 0;
    add_totals(thread, -1, out->inside);
    slow_path_begin(thread, 0);
    memcpy(before, thread->meter.stored->value, sizeof before);
    slow_path_end(thread);
    thread_release(thread);
    arch_go_call_dummy((uintptr_t)calibration->g, site, calibration->batch);
    slow_path_begin(thread, 0);
    add_totals(thread, 1, out->inside);
    FOR_EACH_BIT (e, thread->events->perf | 1)
        out->around[e] = (int64_t)(thread->meter.stored->value[e] - before[e]);
}

static struct result measure(const struct calibration *calibration, struct site *site)
{
    const struct thread *thread = calibration->thread;
    int64_t inside[HWP_MAX_EVENTS][SAMPLES], around[HWP_MAX_EVENTS][SAMPLES];
    unsigned counts[HWP_MAX_EVENTS] = {0};
    struct result one, result = {0};
    sample(calibration, site, &one); /* the first call makes its node */
    uint64_t deadline = clock_now() + clock_ticks(SERIES_NS);
    for (unsigned i = 0; i < SAMPLES && (i < SAMPLES_MIN || clock_now() < deadline); i++) {
        sample(calibration, site, &one);
        FOR_EACH_BIT (e, (thread->events->perf | 1) & ~thread->partial_events) {
            inside[e][counts[e]] = one.inside[e];
            around[e][counts[e]++] = one.around[e];
        }
    }
    FOR_EACH_BIT (e, thread->events->perf | 1)
        if (counts[e]) {
            result.inside[e] = calibrate_typical(inside[e], counts[e], !e) / calibration->batch;
            result.around[e] = calibrate_typical(around[e], counts[e], !e) / calibration->batch;
        }
    return result;
}

/* Calibrates one way of reading the counters. Returns whether they were read in user space. */
static bool calibrate_one_way(struct site *site, const uintptr_t *g, bool may_map)
{
    static const uint64_t running = HWP_CONTROL_VALID;
    struct thread *thread = thread_open_for_calibration(probe_current, &running, may_map);
    if (!thread)
        return false;
    struct calibration calibration = {thread, site, g, thread->events->perf ? 1 : TIME_BATCH};
    struct probe_locals own = tls;
    tls.thread = thread;
    tls.in_library = tls.sharing = 0;
    tls_publish();
    struct result bare = measure(&calibration, NULL), probed = measure(&calibration, site);
    tls = own;
    bool user_reads = thread->meter.perf.user_reads;
    meter_close(&thread->meter);

    struct go_overheads *overheads = &go_state.overheads[user_reads];
    overheads->inner_ticks = (uint64_t)probed.inside[0];
    overheads->outer_ticks = (uint64_t)MAX(probed.around[0] - bare.around[0] - probed.inside[0], 0);
    FOR_EACH_BIT (e, thread->events->perf) {
        overheads->inner[e] = probed.inside[e];
        overheads->whole[e] = probed.around[e] - bare.around[e];
    }
    return user_reads;
}

void go_calibrate(void)
{
    static uintptr_t g[G_WORDS], m;
    static struct site site = {.stub = arch_go_point, .skip_index = -1};
    /* It is in no list of functions. */
    site.function = recording_alloc(probe_current->recording, sizeof *site.function);
    if (!site.function || go_state.layout.goid_offset >= sizeof g)
        return;
    g[GO_G_STACK_HI / sizeof *g] = (uintptr_t)__builtin_frame_address(0);
    g[GO_G_M / sizeof *g] = (uintptr_t)&m;
    g[go_state.layout.goid_offset / sizeof *g] = 1;
    /* A thread that finds no locked memory falls back on read(). */
    if (calibrate_one_way(&site, g, true))
        calibrate_one_way(&site, g, false);
}
