#include "preload/session/calibrate_polls.h"

#include "preload/os/memory.h"
#include "preload/probe/polls.h"
#include "preload/probe/slow_path.h"
#include "preload/session/calibrate.h"

enum { SAMPLES = 48, SAMPLES_MIN = 4, SERIES_NS = 200000, BATCH = 16 };

/* A future, or a coroutine's frame. */
struct dummy {
    uintptr_t body;
    uint8_t state;
    uint8_t last_state; /* in which it completes */
    unsigned polls_left;
};

struct calibration {
    struct thread *thread;
    struct dummy dummy;
};

/* Ticks for one poll: what was charged to the poll itself, and what it added to its caller. */
struct result {
    int64_t inside, around;
};

static void poll_dummy(struct dummy *dummy)
{
    bool is_done = !--dummy->polls_left;
    dummy->state = is_done ? dummy->last_state : RUST_FIRST_SUSPENSION;
    dummy->body = is_done ? 0 : dummy->body;
}

/* Polls BATCH times, and starts a new instance after every `life` polls. */
__attribute__((noinline)) static void poll_batch(struct dummy *dummy, arch_stub *call,
                                                 unsigned life)
{
    for (unsigned i = 0; i < BATCH; i++) {
        if (!dummy->polls_left)
            *dummy = (struct dummy){arch_dummy_site.file_vaddr, 0, dummy->last_state, life};
        ((void (*)(struct dummy *))call)(dummy);
    }
}

static int64_t time_in_polls(const struct thread *thread)
{
    uint64_t total = 0;
    TABLE_FOR_EACH (entry, &thread->nodes) {
        const struct hwp_node *node = entry->value;
        total += node->on_cpu_time + node->by_event[0].total;
    }
    return (int64_t)total;
}

static struct result sample(struct calibration *calibration, arch_stub *call, unsigned life)
{
    struct thread *thread = calibration->thread;
    const uint64_t *time = &thread->meter.stored->value[0];
    TABLE_FOR_EACH (path, &thread->paths)
        path->reach = UINTPTR_MAX;
    thread->ring.chunk->fill = 0;
    int64_t inside = time_in_polls(thread);
    slow_path_begin(thread, 0);
    slow_path_end(thread);
    uint64_t before = *time;
    thread_release(thread);
    poll_batch(&calibration->dummy, call, life);
    slow_path_begin(thread, 0);
    return (struct result){time_in_polls(thread) - inside, (int64_t)(*time - before)};
}

/* The probe's share. `life` divides BATCH, or is 0 for an instance that outlasts the samples. */
static struct result measure(struct calibration *calibration, unsigned life)
{
    int64_t inside[SAMPLES], around[SAMPLES], bare[SAMPLES];
    unsigned count = 0;
    struct calibration unpatched = *calibration;
    sample(calibration, arch_dummy, life); /* it makes the node, and rows of histograms */
    for (uint64_t deadline = clock_now() + clock_ticks(SERIES_NS);
         count < SAMPLES && (count < SAMPLES_MIN || clock_now() < deadline); count++) {
        struct result one = sample(calibration, arch_dummy, life);
        inside[count] = one.inside;
        around[count] = one.around;
        bare[count] = sample(&unpatched, arch_dummy_body, life).around;
    }
    if (!life) {
        calibration->dummy.polls_left = BATCH;
        sample(calibration, arch_dummy, life);
    }
    return (struct result){
        calibrate_typical(inside, count, true) / BATCH,
        (calibrate_typical(around, count, true) - calibrate_typical(bare, count, true)) / BATCH};
}

static uint64_t at_least_zero(int64_t ticks)
{
    return ticks > 0 ? (uint64_t)ticks : 0;
}

static struct poll_overheads find_overheads(struct thread *thread, enum async_kind kind)
{
    arch_dummy_site.async = (struct async_role){
        .kind = kind, .state_bytes = 1, .state_offset = offsetof(struct dummy, state)};
    struct calibration calibration = {thread, {.last_state = RUST_RETURNED}};
    struct result many = measure(&calibration, 0), two = measure(&calibration, 2),
                  one = measure(&calibration, 1);
    int64_t outer = many.around - many.inside;
    return (struct poll_overheads){
        .inner_ticks = at_least_zero(many.inside),
        .outer_ticks = at_least_zero(outer),
        .first_inner_ticks = at_least_zero(one.inside),
        .lone_ticks = at_least_zero(one.around - one.inside - outer),
        .joined_ticks = at_least_zero(2 * two.around - one.inside - many.inside - 2 * outer)};
}

/* Readers of the recording must not see the dummy wait, so its record has a private waiter. */
static bool lend_record(struct thread *thread)
{
    static struct hwp_waiter waiter;
    struct instance *record = memory_keep(sizeof *record + HWP_MAX_EVENTS * sizeof *record->value);
    if (!record || !instances_open(thread->probe))
        return false;
    record->waiter = &waiter;
    instances_free(thread, record);
    return true;
}

void calibrate_polls(struct probe *probe)
{
    static const uint64_t running = HWP_CONTROL_VALID;
    static struct module module;
    /* Other threads may be running, so the calibrated thread has a probe of its own. */
    struct probe own_probe = *probe;
    own_probe.instances = NULL;
    own_probe.polls.are_fast = true;
    struct thread *thread = thread_open_for_calibration(&own_probe, &running, true);
    if (thread && arch_dummy_site.function && lend_record(thread)) {
        struct site as_call = arch_dummy_site;
        arch_dummy_site = (struct site){.stub = arch_enter_poll,
                                        .resume = as_call.resume,
                                        .module = &module,
                                        .file_vaddr = (uintptr_t)poll_dummy,
                                        .skip_index = -1,
                                        .function = as_call.function,
                                        .flags = HWP_FUNCTION_ASYNC,
                                        .starts_suspended = true,
                                        .frees_are_seen = true};
        arch_dummy_body = (arch_stub *)poll_dummy;
        struct probe_locals own = tls;
        tls.thread = thread;
        tls.in_library = tls.sharing = 0;
        tls_publish();
        probe->polls = (struct fast_polls){
            true,
            {find_overheads(thread, ASYNC_CLANG_BODY), find_overheads(thread, ASYNC_RUST_BODY)}};
        tls = own;
        arch_dummy_site = as_call;
    }
    if (thread)
        meter_close(&thread->meter);
    if (own_probe.instances)
        memory_unmap(own_probe.instances, sizeof *own_probe.instances);
}
