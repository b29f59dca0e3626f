/* A set of samples stays within its limits, and keeps all of the time. */
#include "analyzer/recording/sample_set.h"
#include "analyzer/recording/sample_file.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint32_t add_module(struct sample_set *set)
{
    return sample_set_module(set,
                             &(struct sample_module){SAMPLE_MODULE_ELF, "/app", "", SAMPLE_NONE});
}

static uint32_t add_thread(struct sample_set *set, uint32_t pid, uint32_t tid)
{
    uint32_t process =
        sample_set_process(set, &(struct sample_process){.pid = pid, .program = "/app"});
    return sample_set_thread(set, &(struct sample_thread){process, tid, "worker"});
}

static void add_sample(struct sample_set *set, uint32_t thread, uint64_t inner, uint64_t outer)
{
    uint32_t module = add_module(set);
    const uint32_t stack[] = {sample_set_location(set, module, inner),
                              sample_set_location(set, module, outer)};
    struct sample_count count = {{.thread = thread, .system_call = -1}, .samples = 1, .ns = 1000};
    count.key.node = sample_set_stack(set, stack, 2, &count.key.cut_short);
    sample_set_add(set, &count);
}

static uint64_t total_ns(const struct sample_set *set)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < set->count_count; i++)
        ns += set->counts[i].ns;
    return ns;
}

static void equal_stacks_take_no_more_room(void **state)
{
    (void)state;
    struct sample_set set = {0};
    for (unsigned i = 0; i < 10000; i++)
        add_sample(&set, add_thread(&set, 1, 1), 1 + i % 2, 9);
    assert_int_equal(set.count_count, 2);
    assert_int_equal(set.node_count, 3);
    assert_int_equal(total_ns(&set), 10000 * 1000);
    sample_set_free(&set);
}

static void processes_past_the_limit_share_an_entry(void **state)
{
    (void)state;
    struct sample_set set = {0};
    const uint32_t count = 2 * SAMPLE_MAX_THREADS;
    for (uint32_t pid = 1; pid <= count; pid++)
        add_sample(&set, add_thread(&set, pid, pid), 1, 2);
    assert_int_equal(set.process_count, SAMPLE_MAX_PROCESSES + 1);
    assert_int_equal(set.thread_count, SAMPLE_MAX_THREADS + 1);
    assert_int_equal(total_ns(&set), (uint64_t)count * 1000);
    sample_set_free(&set);
}

static void stacks_past_the_limit_lose_their_callers_and_no_time(void **state)
{
    (void)state;
    struct sample_set set = {0};
    const uint64_t width = 1100;
    uint32_t thread = add_thread(&set, 1, 1);
    for (uint64_t i = 0; i < width * width; i++)
        add_sample(&set, thread, 1 + i % width, 1 + width + i / width);
    assert_in_range(set.node_count, SAMPLE_MAX_NODES, SAMPLE_MAX_NODES + 2 * width);
    assert_in_range(set.count_count, 1, SAMPLE_MAX_COUNTS);
    assert_true(set.counts[set.count_count - 1].key.cut_short);
    assert_int_equal(set.warning_count, 1);
    assert_int_equal(total_ns(&set), width * width * 1000);
    sample_set_free(&set);
}

static void dropping_a_process_leaves_the_others_counts_usable(void **state)
{
    (void)state;
    struct sample_set set = {0};
    uint32_t dropped = add_thread(&set, 7, 7), kept = add_thread(&set, 8, 8);
    for (uint64_t i = 0; i < 5; i++)
        add_sample(&set, i % 2 ? kept : dropped, i, 9);
    sample_set_drop_process(&set, set.threads[dropped].process);
    add_sample(&set, kept, 1, 9);
    add_sample(&set, kept, 3, 9);
    assert_int_equal(set.count_count, 2);
    for (size_t i = 0; i < set.count_count; i++) {
        assert_int_equal(set.counts[i].key.thread, kept);
        assert_int_equal(set.counts[i].ns, 2000);
    }
    sample_set_free(&set);
}

static void a_snapshot_outlives_its_set(void **state)
{
    (void)state;
    struct sample_set set = {.hz = 99, .method = "perf", .event = "cpu-clock"};
    add_sample(&set, add_thread(&set, 7, 8), 1, 2);
    const struct sample_source sources[] = {{"inner", "inner", "a.c", 3, 1},
                                            {"outer", "outer", "a.c", 9, 8}};
    sample_set_name(&set, 0, &(struct sample_location){.sources = sources, .source_count = 2});
    struct snapshot *snapshot = sample_file_snapshot(&set, &(struct sample_label){.run_id = 1});
    sample_set_free(&set);
    const struct sample_set *copy = snapshot->sampled;
    assert_int_equal(snapshot->header.pid, 7);
    assert_int_equal(total_ns(copy), 1000);
    assert_string_equal(copy->locations[0].sources[1].name, "outer");
    assert_string_equal(copy->locations[0].sources[1].file, "a.c");
    snapshot_release(snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_take_no_more_room),
        cmocka_unit_test(processes_past_the_limit_share_an_entry),
        cmocka_unit_test(stacks_past_the_limit_lose_their_callers_and_no_time),
        cmocka_unit_test(dropping_a_process_leaves_the_others_counts_usable),
        cmocka_unit_test(a_snapshot_outlives_its_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
