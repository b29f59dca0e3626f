#include "preload/probe/budget.h"

#include "preload/probe/budget_excess.h"

#include <sys/param.h>

enum {
    EPOCH_NS = 100000000,
    EPOCH_STEPS = 256,
    CALL_NS = 1000, /* the least that a sampled call costs: two slow paths with cold caches */
    READ_NS = 4000, /* more, if it makes four system calls to read counters */
    CALL_NS_MAX = 10000,
    /* A quarter of the budget is for measured calls, and half for skipped ones. The rest is left
     * for the monitor, and for what the probes push out of the caches. */
    MEASURED_PART = 4,
    SKIPPED_PART = 2,
    BURST_MIN = 2,
    FIRST_FUNCTIONS = 8,
    WEIGHT_FACTOR = 4,
    WEIGHT_MAX = 1 << 24,
    RECURSIVE_EPOCHS = 10,
    INNER_CALLS_MAX = 1 << 18, /* of a recursion, between two looks at what they cost */
};

static struct budget_clocks read_clocks(const struct thread *thread)
{
    const struct hwp_thread *stored = thread->meter.stored;
    uint64_t off_cpu = thread->events->cpu ? stored->value[thread->events->cpu] : 0;
    return (struct budget_clocks){stored->raw[0], stored->value[0] - off_cpu,
                                  stored->raw[0] - stored->value[0]};
}

/* Epochs pass with the thread's CPU time, or with a tenth of the elapsed time if that is more. */
static uint64_t steps_into_epoch(const struct thread *thread)
{
    struct budget_clocks start = thread->budget.start, now = read_clocks(thread);
    return MAX(distance(start.busy, now.busy),
               distance(start.elapsed, now.elapsed) / BUDGET_IDLE_SLOWDOWN) /
           thread->budget.step_ticks;
}

static uint64_t least_call_ns(const struct thread *thread)
{
    bool reads = thread->events->faults ||
                 (thread->events->perf && !thread->meter.perf.user_reads) ||
                 sched_watches_gaps(&thread->meter.sched);
    return CALL_NS + (reads ? READ_NS : 0);
}

static void begin_epoch(struct thread *thread, uint64_t steps)
{
    struct budget *budget = &thread->budget;
    struct budget_clocks now = read_clocks(thread);
    uint64_t call_ns = least_call_ns(thread);
    if (budget->epoch) {
        uint64_t probe_ns = clock_ns(distance(budget->start.in_probe, now.in_probe));
        uint64_t allowed_ns =
            budget_share_ns(thread->recording, clock_ns(distance(budget->start.busy, now.busy)));
        call_ns = MAX(call_ns, MIN(probe_ns / MAX(budget->measured, 1), CALL_NS_MAX));
        budget_excess_settle(thread, allowed_ns / SKIPPED_PART);
    }
    budget->start = now;
    budget->step_ticks = MAX(clock_ticks(EPOCH_NS / EPOCH_STEPS), 1);
    budget->start_step += (uint32_t)steps;
    budget->calls =
        (uint32_t)MAX(budget_share_ns(thread->recording, EPOCH_NS) / MEASURED_PART / call_ns, 1);
    budget->previous_functions = budget->epoch ? MAX(budget->functions, 1) : FIRST_FUNCTIONS;
    budget->functions = budget->measured = 0;
    budget->skipped = 0;
    budget->epoch++;
}

/* Draws how many calls to skip, from a geometric distribution with success probability 1/weight:
 * about -ln(U) * (weight - 1/2), in fixed point. */
static int64_t draw(struct thread *thread, uint32_t weight)
{
    enum { BITS = 16, LN_2 = 45426 };
    if (weight <= 1)
        return 0;
    uint64_t random = thread_random(thread) | 1, zeros = (uint64_t)__builtin_clzll(random) - 32;
    uint64_t mantissa = random << zeros, log2 = (zeros + 1) << BITS; /* of 1 / U, by squaring */
    for (uint64_t bit = 1 << (BITS - 1); bit >= 1 << 6; bit >>= 1) {
        mantissa = mantissa * mantissa >> 31;
        if (mantissa >> 32) {
            mantissa >>= 1;
            log2 -= bit;
        }
    }
    return (int64_t)((log2 * LN_2 >> BITS) * (2 * (uint64_t)weight - 1) >> (BITS + 1));
}

/* With many functions, a function's quota is less than one call in an epoch. */
static void adapt(struct budget *budget, struct sampling *sampling, uint32_t step)
{
    uint64_t weight = MAX(sampling->weight, 1), steps = step - sampling->since_step;
    uint64_t functions = MAX(budget->previous_functions, budget->functions);
    uint32_t burst = (uint32_t)MAX(BURST_MIN, budget->calls / functions);
    if (sampling->epoch != budget->epoch) {
        /* It stands for those like it that are not measured in this epoch. */
        budget->functions += (uint32_t)MIN(MIN(budget->epoch - sampling->epoch, weight),
                                           functions / budget->calls + 1);
        sampling->measured = 0;
    }
    if (!sampling->epoch || (sampling->epoch != budget->epoch && steps >= EPOCH_STEPS / 2)) {
        uint64_t wanted =
            sampling->calls * functions * EPOCH_STEPS / (MAX(steps, 1) * budget->calls);
        weight = sampling->epoch ? MAX(wanted + 1, weight / WEIGHT_FACTOR) : 1;
        sampling->since_step = step;
        sampling->calls = 0;
    } else if (sampling->measured > burst + burst / 2) {
        weight *= WEIGHT_FACTOR;
        sampling->measured = burst;
        sampling->recursive_until = 0; /* too frequent to measure all of its outermost calls */
    }
    sampling->epoch = budget->epoch;
    sampling->weight = (uint32_t)MIN(weight, WEIGHT_MAX);
}

/* Returns the time, in steps. */
static uint32_t hold_budget(struct thread *thread, struct function_state *function)
{
    const struct budget *budget = &thread->budget;
    uint64_t steps = budget->epoch ? steps_into_epoch(thread) : EPOCH_STEPS;
    uint32_t step = budget->start_step + (uint32_t)steps;
    if (steps >= EPOCH_STEPS)
        begin_epoch(thread, steps);
    if (function->is_given_up)
        function->is_given_up = !thread->probe->ops->take_off(thread, function->site);
    return step;
}

/* Skipped recursive calls are included in the open call's values; do not estimate them again. */
static void settle_inner_calls(struct thread *thread, struct function_state *function,
                               struct hwp_skip_counter *counter)
{
    uint64_t inner = distance(function->sampling.skipped_before, counter->calls);
    __atomic_fetch_sub(&counter->calls, inner, __ATOMIC_RELAXED);
    function->stats.stored->unmeasured += inner;
    thread->budget.skipped += inner;
}

/* Sampling a recursive call independently of the call around it would count the same time twice. So
 * a function that is seen to recurse has its outermost calls measured, and the others only
 * counted. */
uint32_t budget_begin_call(struct thread *thread, struct function_state *function)
{
    struct sampling *sampling = &function->sampling;
    struct hwp_skip_counter *counter = budget_skip_counter(thread, function);
    if (!counter)
        return 1;
    if (sampling->open && sampling->weight > 1) {
        settle_inner_calls(thread, function, counter);
        hold_budget(thread, function);
        sampling->recursive_until = thread->budget.epoch + RECURSIVE_EPOCHS;
        sampling->skipped_before = counter->calls;
        counter->left = INNER_CALLS_MAX;
        return 0;
    }
    uint32_t weight = sampling->open ? 1 : MAX(sampling->drawn_weight, 1);
    uint64_t skipped = distance(sampling->skipped_before, counter->calls);
    thread->budget.skipped += skipped;
    thread->budget.measured++;
    sampling->calls = (uint32_t)MIN(sampling->calls + skipped + 1, UINT32_MAX);
    adapt(&thread->budget, sampling, hold_budget(thread, function));
    sampling->measured++;
    sampling->open++;
    sampling->skipped_before = counter->calls;
    return weight;
}

void budget_note_length(struct function_state *function, uint64_t ticks)
{
    uint64_t typical = function->typical_ticks;
    ticks = typical ? MIN(MAX(ticks, typical / 2), typical + typical / 2 + 1) : ticks;
    function->typical_ticks = (uint32_t)MIN(MAX(ticks, 1), INT32_MAX);
}

void budget_resume_call(struct thread *thread, struct function_state *function)
{
    const struct hwp_skip_counter *counter = budget_skip_counter(thread, function);
    if (counter) {
        function->sampling.open++;
        function->sampling.skipped_before = counter->calls;
    }
}

void budget_end_call(struct thread *thread, struct function_state *function)
{
    struct sampling *sampling = &function->sampling;
    struct hwp_skip_counter *counter = budget_skip_counter(thread, function);
    if (!counter)
        return;
    settle_inner_calls(thread, function, counter);
    if (sampling->open && --sampling->open)
        return;
    sampling->drawn_weight =
        thread->budget.epoch < sampling->recursive_until ? 1 : sampling->weight;
    counter->left =
        *thread->meter.control & HWP_CONTROL_PAUSED ? 0 : draw(thread, sampling->drawn_weight);
}
