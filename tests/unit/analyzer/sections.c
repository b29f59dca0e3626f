/* The sections that belong to no thread reach the snapshot, from a recording made by hand. */
#include "analyzer/recording/snapshot.h"
#include "common/util/util.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { LATER_BYTES = 16 }; /* that a later writer has added to each object */

static union {
    struct hwp_header header;
    char bytes[8192];
} file;

static hwp_ref add(const void *object, size_t size)
{
    hwp_ref ref = file.header.used;
    memcpy(file.bytes + ref, object, size);
    memset(file.bytes + ref + size, 0xff, LATER_BYTES);
    file.header.used += (size + LATER_BYTES + HWP_ALIGN - 1) / HWP_ALIGN * HWP_ALIGN;
    return ref;
}

#define PUSH(list, type, ...)                                                                      \
    (file.header.list =                                                                            \
         add(&(struct type){.next = file.header.list, __VA_ARGS__}, sizeof(struct type)))

static hwp_ref text(const char *string)
{
    return add(string, strlen(string) + 1);
}

static int begin_recording(void **state)
{
    (void)state;
    memset(&file, 0, sizeof file);
    file.header = (struct hwp_header){.version = HWP_VERSION,
                                      .header_bytes = sizeof file.header,
                                      .control = HWP_CONTROL_VALID,
                                      .ticks_per_second = 1000000000,
                                      .state = HWP_STATE_EXITED,
                                      .used = sizeof file.bytes / 4,
                                      .event_count = 1};
    memcpy(file.header.magic, HWP_MAGIC, sizeof file.header.magic);
    for (unsigned type = 0; type < HWP_SECTION_KNOWN_COUNT; type++) {
        file.header.sections[type] = hwp_section_sizes(type);
        file.header.sections[type].fixed_bytes += type == HWP_SECTION_CHUNKS ? 0 : LATER_BYTES;
    }
    file.header.events[0].name = text("time-ns");
    return 0;
}

static struct snapshot *read_recording(struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    assert_int_equal(write(fd, &file, sizeof file), sizeof file);
    AUTO_FREE char *path = memory_asprintf("/proc/self/fd/%d", fd);
    struct snapshots list = {0};
    snapshots_read(&list, path, RECORDING_ALL_PARTS, err);
    struct snapshot *snapshot = list.count ? snapshot_hold(list.items[0]) : NULL;
    snapshots_free(&list);
    return snapshot;
}

/* Its time is 10 for each sample, and it has two addresses. */
static hwp_ref add_samples(unsigned kind, uint64_t count, uint32_t generation)
{
    hwp_ref ref = PUSH(stacks, hwp_stack, .depth = 2, .calls = count, .kind = (uint16_t)kind,
                       .detail = 202, .tid = 7, .generation = generation);
    const uint64_t words[] = {10 * count, 0x1234, 0x5678};
    add(words, sizeof words);
    return ref;
}

static void samples_need_no_thread_and_no_call(void **state)
{
    (void)state;
    add_samples(HWP_STACK_OFF_CPU, 5, 0);
    add_samples(HWP_STACK_KIND_COUNT, 9, 0);
    struct snapshot *snapshot = read_recording(&(struct error){0});
    assert_int_equal(snapshot->sample_count, 1);
    const struct snapshot_stack *sample = snapshot->samples;
    assert_int_equal(sample->kind, HWP_STACK_OFF_CPU);
    assert_true(sample->calls == 5 && sample->totals[0] == 50);
    assert_true(sample->tid == 7 && sample->detail == 202);
    assert_true(sample->depth == 2 && sample->addresses[0] == 0x1234 &&
                sample->addresses[1] == 0x5678);
    snapshot_release(snapshot);
}

static void a_window_has_only_its_own_samples(void **state)
{
    (void)state;
    struct hwp_stack *stack = (void *)(file.bytes + add_samples(HWP_STACK_ON_CPU, 5, 0));
    struct snapshot *earlier = read_recording(&(struct error){0});
    stack->calls = 8;
    struct snapshot *later = read_recording(&(struct error){0});
    struct snapshot *window = snapshot_subtract(later, earlier);
    assert_true(window->samples[0].calls == 3 && later->samples[0].calls == 8);
    snapshot_release(window);
    snapshot_release(later);
    snapshot_release(earlier);
}

static void a_reset_voids_samples(void **state)
{
    (void)state;
    file.header.control |= 1ULL << HWP_CONTROL_GENERATION_SHIFT;
    add_samples(HWP_STACK_ON_CPU, 4, 1);
    add_samples(HWP_STACK_ON_CPU, 5, 0);
    struct snapshot *snapshot = read_recording(&(struct error){0});
    assert_true(snapshot->samples[0].calls == 4 && snapshot->samples[1].calls == 0);
    snapshot_release(snapshot);
}

static void a_function_has_its_intervals_and_ranges_in_order(void **state)
{
    (void)state;
    hwp_ref function = PUSH(functions, hwp_function, .flags = HWP_FUNCTION_NAMED);
    PUSH(intervals, hwp_interval, .function = function, .start_ticks = 10, .end_ticks = 20);
    PUSH(intervals, hwp_interval, .function = function, .start_ticks = 50);
    PUSH(ranges, hwp_range, .function = function, .file_vaddr = 0x9000, .size = 0x40);
    struct snapshot *snapshot = read_recording(&(struct error){0});
    const struct snapshot_span *first = snapshot->functions[0]->intervals, *second = first->next;
    assert_true(first->start == 10 && first->end == 20);
    assert_true(second->start == 50 && second->end == UINT64_MAX && !second->next);
    const struct snapshot_span *range = snapshot->functions[0]->ranges;
    assert_true(range->start == 0x9000 && range->end == 0x9040 && !range->next);
    snapshot_release(snapshot);
}

static void a_list_with_a_cycle_is_damage(void **state)
{
    (void)state;
    file.header.ranges = file.header.used;
    PUSH(ranges, hwp_range, .size = 1);
    struct error err;
    assert_null(read_recording(&err));
    assert_non_null(strstr(err.text, "a range of code"));
}

static void objects_smaller_than_the_format_has_them_are_damage(void **state)
{
    (void)state;
    file.header.sections[HWP_SECTION_NODES].event_bytes = sizeof(uint64_t);
    struct error err;
    assert_null(read_recording(&err));
    assert_non_null(strstr(err.text, "the header"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(samples_need_no_thread_and_no_call, begin_recording),
        cmocka_unit_test_setup(a_window_has_only_its_own_samples, begin_recording),
        cmocka_unit_test_setup(a_reset_voids_samples, begin_recording),
        cmocka_unit_test_setup(a_function_has_its_intervals_and_ranges_in_order, begin_recording),
        cmocka_unit_test_setup(a_list_with_a_cycle_is_damage, begin_recording),
        cmocka_unit_test_setup(objects_smaller_than_the_format_has_them_are_damage,
                               begin_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
