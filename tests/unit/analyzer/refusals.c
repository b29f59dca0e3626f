/* When refusals to trace a thread count as lasting. */
#include "analyzer/sample/refusals.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MS UINT64_C(1000000)

/* Tries once in each period that no rest covers, as the tracer does. */
static bool is_reported(struct refusals *refusals, uint64_t from_ms, uint64_t to_ms,
                        uint64_t period_ms)
{
    for (uint64_t now_ns = from_ms * MS; now_ns <= to_ms * MS; now_ns += period_ms * MS)
        if (now_ns >= refusals->last_ns + refusals_rest_ns(refusals) &&
            refusals_add(refusals, now_ns))
            return true;
    return false;
}

static void brief_refusals_far_apart_are_not_lasting(void **state)
{
    (void)state;
    struct refusals refusals = {0};
    assert_false(is_reported(&refusals, 1000, 1020, 1));
    assert_false(is_reported(&refusals, 1320, 1340, 1));
    assert_in_range(refusals_rest_ns(&refusals), 0, 20 * MS);
    assert_false(is_reported(&refusals, 9000, 9020, 1));
}

static void an_unbroken_refusal_is_lasting_after_300_ms(void **state)
{
    (void)state;
    struct refusals refusals = {0};
    assert_false(is_reported(&refusals, 1000, 1299, 1));
    assert_true(is_reported(&refusals, 1300, 1400, 1));
}

static void a_thread_that_seldom_runs_is_reported_by_its_twelfth_refusal(void **state)
{
    (void)state;
    assert_true(is_reported(&(struct refusals){0}, 1000, 12000, 1000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(brief_refusals_far_apart_are_not_lasting),
        cmocka_unit_test(an_unbroken_refusal_is_lasting_after_300_ms),
        cmocka_unit_test(a_thread_that_seldom_runs_is_reported_by_its_twelfth_refusal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
