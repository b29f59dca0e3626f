/* How a thread's time is shared out among its samples. */
#include "analyzer/sample/ledger.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { FIRST, SECOND, KERNEL };
#define MS UINT64_C(1000000)

struct fixture {
    struct sample_set set;
    struct ledger ledger;
    struct settlement terms;
    uint64_t dropped;
};

static struct fixture fixture;

static int set_up(void **state)
{
    (void)state;
    fixture = (struct fixture){
        .terms = {.period_ns = MS, .kernel_node = SAMPLE_NONE, .dropped = &fixture.dropped}};
    struct sample_set *set = &fixture.set;
    sample_set_process(set, &(struct sample_process){1, .program = "", .command = ""});
    sample_set_thread(set, &(struct sample_thread){0, 1, ""});
    sample_set_module(set, &(struct sample_module){SAMPLE_MODULE_ELF, "", "", SAMPLE_NONE});
    for (uint64_t address = FIRST; address <= KERNEL; address++)
        sample_set_stack(set, &(uint32_t){sample_set_location(set, 0, address)}, 1, &(bool){false});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    sample_set_free(&fixture.set);
    return 0;
}

static void see(uint32_t node, enum sample_state state, uint64_t samples)
{
    ledger_note(&fixture.ledger,
                &(struct sighting){{0, node, -1, state, false}, samples, .weight = samples * MS});
}

static void settle(uint64_t cpu_ms, uint64_t waiting_ms, uint64_t runnable_ms)
{
    fixture.terms.total_ns[SAMPLE_ON_CPU] = cpu_ms * MS;
    fixture.terms.total_ns[SAMPLE_WAITING] = waiting_ms * MS;
    fixture.terms.total_ns[SAMPLE_RUNNABLE] = runnable_ms * MS;
    ledger_settle(&fixture.ledger, &fixture.terms, &fixture.set);
}

static uint64_t ms_of(uint32_t node, enum sample_state state)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < fixture.set.count_count; i++)
        if (fixture.set.counts[i].key.node == node && fixture.set.counts[i].key.state == state)
            ns += fixture.set.counts[i].ns;
    return ns / MS;
}

static uint64_t samples_of(uint32_t node, enum sample_state state)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < fixture.set.count_count; i++)
        if (fixture.set.counts[i].key.node == node && fixture.set.counts[i].key.state == state)
            samples += fixture.set.counts[i].samples;
    return samples;
}

static void each_state_is_divided_by_weight_and_adds_up(void **state)
{
    (void)state;
    see(FIRST, SAMPLE_ON_CPU, 30);
    see(SECOND, SAMPLE_WAITING, 7);
    see(SECOND, SAMPLE_ON_CPU, 10);
    fixture.terms.preempted_share = 0.5;
    settle(80, 100, 16);
    assert_int_equal(ms_of(FIRST, SAMPLE_ON_CPU), 60);
    assert_int_equal(ms_of(SECOND, SAMPLE_ON_CPU), 20);
    assert_int_equal(ms_of(SECOND, SAMPLE_WAITING), 100);
    assert_int_equal(ms_of(FIRST, SAMPLE_RUNNABLE), 6);
    assert_int_equal(ms_of(SECOND, SAMPLE_RUNNABLE), 2 + 8);
}

static void a_few_samples_do_not_stand_for_a_long_time(void **state)
{
    (void)state;
    see(FIRST, SAMPLE_ON_CPU, 1);
    settle(500, 0, 0);
    assert_int_equal(ms_of(FIRST, SAMPLE_ON_CPU), 4);
    assert_int_equal(ms_of(SAMPLE_NONE, SAMPLE_ON_CPU), 496);
}

static void a_short_time_waits_for_a_sample(void **state)
{
    (void)state;
    settle(1, 0, 0);
    see(FIRST, SAMPLE_ON_CPU, 1);
    settle(2, 0, 0);
    assert_int_equal(ms_of(FIRST, SAMPLE_ON_CPU), 2);
}

static void dropped_samples_are_not_taken_for_time_in_the_kernel(void **state)
{
    (void)state;
    fixture.terms.kernel_node = KERNEL;
    fixture.dropped = 15;
    see(FIRST, SAMPLE_ON_CPU, 60);
    settle(100, 0, 0);
    assert_int_equal(ms_of(FIRST, SAMPLE_ON_CPU), 60);
    assert_int_equal(ms_of(KERNEL, SAMPLE_ON_CPU), 25);
    assert_int_equal(ms_of(SAMPLE_NONE, SAMPLE_ON_CPU), 15);
    assert_int_equal(fixture.set.lost, 15);
}

static void the_queue_after_a_wake_up_is_held_until_a_wait_is_seen(void **state)
{
    (void)state;
    fixture.terms.preempted_share = 0.75;
    see(FIRST, SAMPLE_ON_CPU, 10);
    settle(10, 0, 400);
    assert_int_equal(ms_of(FIRST, SAMPLE_RUNNABLE), 300);
    see(FIRST, SAMPLE_ON_CPU, 10);
    see(SECOND, SAMPLE_WAITING, 1);
    settle(20, 12, 800);
    assert_int_equal(ms_of(FIRST, SAMPLE_RUNNABLE), 600);
    assert_int_equal(ms_of(SECOND, SAMPLE_RUNNABLE), 200);
}

static void the_queue_after_waits_that_are_never_seen_has_no_stack(void **state)
{
    (void)state;
    see(FIRST, SAMPLE_ON_CPU, 10);
    settle(10, 0, 600);
    assert_int_equal(ms_of(SAMPLE_NONE, SAMPLE_RUNNABLE), 600);
    see(FIRST, SAMPLE_ON_CPU, 10);
    fixture.terms.is_last = true;
    settle(20, 0, 605);
    assert_int_equal(ms_of(SAMPLE_NONE, SAMPLE_RUNNABLE), 605);
    assert_int_equal(ms_of(FIRST, SAMPLE_RUNNABLE), 0);
}

static void the_queue_after_waits_is_divided_by_their_wake_ups(void **state)
{
    (void)state;
    see(FIRST, SAMPLE_WAITING, 90);
    see(FIRST, SAMPLE_RUNNABLE, 1);
    see(SECOND, SAMPLE_WAITING, 10);
    see(SECOND, SAMPLE_RUNNABLE, 49);
    settle(0, 100, 200);
    assert_int_equal(ms_of(FIRST, SAMPLE_RUNNABLE), 4);
    assert_int_equal(ms_of(SECOND, SAMPLE_RUNNABLE), 196);
}

static void the_queue_rests_on_no_more_samples_than_there_were_preemptions(void **state)
{
    (void)state;
    fixture.terms.preempted_share = 1;
    fixture.terms.preemptions = 4;
    see(FIRST, SAMPLE_ON_CPU, 300);
    see(SECOND, SAMPLE_ON_CPU, 100);
    settle(400, 0, 80);
    assert_int_equal(samples_of(FIRST, SAMPLE_ON_CPU), 300);
    assert_int_equal(samples_of(FIRST, SAMPLE_RUNNABLE), 3);
    assert_int_equal(samples_of(SECOND, SAMPLE_RUNNABLE), 1);
}

static void a_wait_keeps_the_time_that_it_is_known_to_have_lasted(void **state)
{
    (void)state;
    ledger_note(&fixture.ledger,
                &(struct sighting){{0, FIRST, -1, SAMPLE_WAITING, false}, 25, 100 * MS, 100 * MS});
    see(SECOND, SAMPLE_WAITING, 60);
    settle(0, 120, 0);
    assert_int_equal(ms_of(FIRST, SAMPLE_WAITING), 100);
    assert_int_equal(ms_of(SECOND, SAMPLE_WAITING), 20);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_state_is_divided_by_weight_and_adds_up),
        TEST(a_few_samples_do_not_stand_for_a_long_time),
        TEST(a_short_time_waits_for_a_sample),
        TEST(dropped_samples_are_not_taken_for_time_in_the_kernel),
        TEST(the_queue_after_a_wake_up_is_held_until_a_wait_is_seen),
        TEST(the_queue_after_waits_that_are_never_seen_has_no_stack),
        TEST(the_queue_after_waits_is_divided_by_their_wake_ups),
        TEST(the_queue_rests_on_no_more_samples_than_there_were_preemptions),
        TEST(a_wait_keeps_the_time_that_it_is_known_to_have_lasted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
