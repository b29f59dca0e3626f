/* Which causes are claimed for slow calls of known cost. */
#include "analyzer/stats/explain/causes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

enum { CPU = PROFILE_TIME + 1, SWITCHES, EVENTS };
enum { TYPICAL_NS = 11000, SLOW_CALLS = 20 };

static struct tail_call *running(uint64_t cpu_ns, uint64_t preemptions)
{
    struct tail_call *tail_call = test_calloc(1, sizeof *tail_call + EVENTS * sizeof(uint64_t));
    tail_call->counted = (1U << EVENTS) - 1;
    tail_call->preempted = preemptions;
    tail_call->values[PROFILE_TIME] = tail_call->values[CPU] = cpu_ns;
    tail_call->values[SWITCHES] = preemptions;
    return tail_call;
}

/* The other slow calls are hardly slower than a typical one. */
static bool is_claimed_of_some(int calls, uint64_t cpu_ns, uint64_t preemptions)
{
    static const struct profile profile = {
        .events = {[PROFILE_TIME] = {.name = "time-ns", .available = true},
                   [CPU] = {.name = "cpu-time-ns", .available = true, .source = HWP_SOURCE_CPU},
                   [SWITCHES] = {.name = "context-switches",
                                 .available = true,
                                 .source = HWP_SOURCE_SWITCHES}},
        .event_count = EVENTS};
    struct tail_call *typical = running(TYPICAL_NS, 0), *slow[SLOW_CALLS];
    slow[0] = running(cpu_ns, preemptions);
    struct tail_call *other = running(TYPICAL_NS + 1000, 0);
    for (int i = 1; i < SLOW_CALLS; i++)
        slow[i] = i < calls ? slow[0] : other;
    const struct tail tail = {.slow = {slow, SLOW_CALLS}, .typical = {&typical, 1}};
    struct split split = causes_split(&profile, &tail);
    test_free(slow[0]);
    test_free(other);
    test_free(typical);
    assert_int_equal(split.reported_count, split.causes[CAUSE_UNCOUNTED].reported);
    return split.reported_count;
}

static bool is_cpu_time_claimed(uint64_t cpu_ns, uint64_t preemptions)
{
    return is_claimed_of_some(SLOW_CALLS, cpu_ns, preemptions);
}

static void what_a_preemption_costs_is_no_cause(void **state)
{
    (void)state;
    assert_true(is_cpu_time_claimed(110000, 0));
    assert_false(is_cpu_time_claimed(110000, 1));
    assert_false(is_cpu_time_claimed(220000, 2));
}

static void long_work_is_a_cause_though_it_was_preempted(void **state)
{
    (void)state;
    assert_true(is_cpu_time_claimed(300000, 1));
    assert_true(is_cpu_time_claimed(20000000, 5));
}

static void rare_work_is_a_cause_if_it_is_long_and_recurs(void **state)
{
    (void)state;
    assert_true(is_claimed_of_some(5, 20000000, 0));
    assert_false(is_claimed_of_some(4, 20000000, 0));
    assert_false(is_claimed_of_some(5, 1000000, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_preemption_costs_is_no_cause),
        cmocka_unit_test(long_work_is_a_cause_though_it_was_preempted),
        cmocka_unit_test(rare_work_is_a_cause_if_it_is_long_and_recurs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
