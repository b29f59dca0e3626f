#include "preload/probe/budget_excess.h"

#include "preload/probe/budget.h"
#include "preload/probe/stubs.h"

#include <sys/param.h>

enum {
    SLACK_NS = 1000000,
    /* A function with a smaller part of the allowed calls is not worth its count. */
    NEGLIGIBLE_PARTS = 200,
    RANKS = 128,
};

/* Of a function's skipped calls. */
struct noted_count {
    uint64_t all;
    uint32_t recent; /* since the time before; 0 if its probe is lost already */
};

struct recent_calls {
    uint64_t all, lasting; /* the second are of functions that cannot lose their probes */
};

static struct recent_calls note_counts(struct thread *thread)
{
    struct recent_calls sum = {0};
    TABLE_FOR_EACH (entry, &thread->functions) {
        const struct function_state *function = entry->value;
        const struct hwp_skip_counter *counter = budget_skip_counter(thread, function);
        if (!counter)
            continue;
        struct noted_count *count = &thread->budget.counts[function->site->skip_index];
        uint64_t all = counter->calls + function->stats.stored->unmeasured;
        bool is_kept = function->site->is_patched && !function->is_given_up;
        *count = (struct noted_count){
            all, is_kept ? (uint32_t)MIN(distance(count->all, all), UINT32_MAX) : 0};
        sum.all += count->recent;
        sum.lasting += site_can_be_taken_off(function->site) ? 0 : count->recent;
    }
    return sum;
}

/* By half powers of two of its calls over their length; from 2 to RANKS - 1. */
static unsigned rank_of(const struct function_state *function, uint64_t calls)
{
    enum { NOISE_NS = 20, FRACTION_BITS = 24 };
    uint64_t heat =
        (calls << FRACTION_BITS) / (function->typical_ticks + clock_ticks(NOISE_NS) + 1) | 2;
    unsigned power = 63 - (unsigned)__builtin_clzll(heat);
    return 2 * power + (unsigned)(heat >> (power - 1) & 1);
}

/* Each pass gives up the functions of one rank, and finds the next lower rank that has any. */
static void give_up(struct thread *thread, uint64_t excess_calls, uint64_t allowed_calls)
{
    for (unsigned rank = RANKS, next; excess_calls && rank; rank = next) {
        next = 0;
        TABLE_FOR_EACH (entry, &thread->functions) {
            struct function_state *function = entry->value;
            if (!function->sampling.epoch || !site_can_be_taken_off(function->site))
                continue;
            uint64_t calls = thread->budget.counts[function->site->skip_index].recent;
            unsigned own = calls > allowed_calls / NEGLIGIBLE_PARTS ? rank_of(function, calls) : 0;
            if (own < rank) {
                next = MAX(next, own);
            } else if (own == rank && excess_calls) {
                function->is_given_up = true;
                budget_skip_counter(thread, function)->left = 0;
                excess_calls = distance(calls, excess_calls);
            }
        }
    }
}

/* A skipped call costs little in a loop, and cache and TLB misses among many functions. The figures
 * are those of Redis, whose system calls leave the caches cold. */
static uint64_t skipped_call_ns(const struct budget *budget)
{
    enum { WARM_NS = 2, COLD_NS = 14, FUNCTIONS_A_NS = 6, IN_PROBE_NS = 10 };
    return MIN(WARM_NS + MAX(budget->functions, budget->previous_functions) / FUNCTIONS_A_NS,
               COLD_NS) +
           (arch_entry_stub_skips() ? 0 : IN_PROBE_NS);
}

void budget_excess_settle(struct thread *thread, uint64_t allowed_ns)
{
    struct budget *budget = &thread->budget;
    uint64_t skip_ns = skipped_call_ns(budget);
    uint64_t cost_ns = budget->skipped * skip_ns;
    budget->debt_ns = MIN(distance(allowed_ns, budget->debt_ns + cost_ns), (uint64_t)2 * SLACK_NS);
    bool had_counts = budget->has_counts;
    budget->has_counts = cost_ns > allowed_ns && budget->debt_ns > SLACK_NS;
    if (budget->has_counts && !budget->counts)
        budget->counts = memory_map(thread->recording->skip_slots * sizeof *budget->counts);
    budget->has_counts &= budget->counts != NULL;
    if (!budget->has_counts)
        return;
    struct recent_calls calls = note_counts(thread);
    /* Where the lasting calls alone are over the budget, it is no use to give up all others. */
    uint64_t allowed_calls = MAX(allowed_ns / skip_ns, calls.lasting + calls.lasting / 4);
    if (had_counts)
        give_up(thread, distance(allowed_calls, calls.all), allowed_calls);
}
