/* Which time on the CPU `hwprof why` claims as a cause, and which it puts down to the machine. */
#include "analyzer/stats/why/finding.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum { CPU = PROFILE_TIME + 1, TYPICAL_NS = 100000, CALLS = 600, SLOW_CALLS = 6 };

/* One slow call takes `worst_ns` more than a typical one, and each other `usual_ns` more. */
static bool is_claimed(double worst_ns, double usual_ns)
{
    static const struct profile profile = {
        .events = {[PROFILE_TIME] = {.name = "time-ns", .available = true},
                   [CPU] = {.name = "cpu-time-ns", .available = true, .source = HWP_SOURCE_CPU}},
        .event_count = CPU + 1};
    struct tail_call *calls[1 + SLOW_CALLS];
    for (int i = 0; i <= SLOW_CALLS; i++) {
        double extra_ns = i > 1 ? usual_ns : i * worst_ns;
        calls[i] = test_calloc(1, sizeof *calls[i] + profile.event_count * sizeof(uint64_t));
        calls[i]->counted = 1U << PROFILE_TIME | 1U << CPU;
        calls[i]->values[PROFILE_TIME] = calls[i]->values[CPU] = TYPICAL_NS + (uint64_t)extra_ns;
    }
    struct finding finding = {
        .tail = {.calls = CALLS, .typical = {calls, 1}, .slow = {calls + 1, SLOW_CALLS}}};
    finding.split = causes_split(&profile, &finding.tail);
    struct gap_node node = {
        .typical_calls = 1, .slow_calls = 1, .slow_with = SLOW_CALLS, .own = finding.split};
    finding.tree = (struct gap_tree){.nodes = (struct gap_node *[]){&node}, .count = 1};
    finding.causes = &(struct gap_leaf){&node, &node.own.causes[CAUSE_UNCOUNTED]};
    finding.cause_count = 1;
    assert_int_equal(finding.causes->cause->calls, SLOW_CALLS);
    finding_drop_doubts(&finding);
    for (int i = 0; i <= SLOW_CALLS; i++)
        test_free(calls[i]);
    return finding.cause_count;
}

static void one_long_stall_does_not_make_small_ones_a_cause(void **state)
{
    (void)state;
    assert_false(is_claimed(300e3, 300e3));
    assert_false(is_claimed(29e6, 300e3));
}

static void long_work_that_recurs_is_a_cause_with_or_without_a_stall(void **state)
{
    (void)state;
    assert_true(is_claimed(3e6, 3e6));
    assert_true(is_claimed(29e6, 3e6));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_long_stall_does_not_make_small_ones_a_cause),
        cmocka_unit_test(long_work_that_recurs_is_a_cause_with_or_without_a_stall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
