#include "common/config/settings.h"

#include "common/util/util.h"
#include "tests/unit/select/complaints.h"

static struct settings with(const char *variable, const char *value)
{
    struct settings settings = SETTINGS_DEFAULT;
    struct error err;
    if (settings_set(&settings, variable, value, &err) < 0)
        fail_msg("%s", err.text);
    return settings;
}

static void values_are_read_as_people_type_them(void **state)
{
    (void)state;
    assert_int_equal(with("HWPROF_RING", "").ring_bytes, 64 << 20);
    assert_int_equal(with("HWPROF_RING", "").ring_usual_bytes, 3584 << 10);
    assert_int_equal(with("HWPROF_RING", "64M").ring_usual_bytes, 64 << 20);
    assert_int_equal(with("HWPROF_RING", "0").ring_bytes, 0);
    assert_int_equal(with("HWPROF_RING", "\"1.5 GiB\"\r\n").ring_bytes, 3 << 29);
    assert_int_equal(with("HWPROF_RING", "1,048,576").ring_bytes, 1 << 20);
    assert_int_equal(with("HWPROF_STACKS", "ALL").stacks_one_in, 1);
    assert_int_equal(with("HWPROF_STACKS", "100").stacks_one_in, 100);
    assert_int_equal(with("HWPROF_STACKS", "2ms").stacks_one_in, 1);
    assert_int_equal(with("HWPROF_STACKS", "2.5 us").stacks_slower_ns, 2500);
    assert_int_equal(with("HWPROF_BUDGET", "2%").budget_ppm, 20000);
    assert_int_equal(with("HWPROF_BUDGET", "0,5 %").budget_ppm, 5000);
    assert_int_equal(with("HWPROF_BUDGET", "off").budget_ppm, 0);
    assert_int_equal(with("HWPROF_READ", "RDPMC").read, SETTINGS_READ_RDPMC);
    assert_int_equal(with("HWPROF_KEEP_ENDED", "1,000").kept.count, 1000);
    assert_int_equal(with("HWPROF_KEEP_ENDED", "none").kept.count, 0);
    assert_int_equal(with("HWPROF_KEEP_ENDED", "20 MB").kept.bytes, 20 << 20);
    assert_int_equal(with("HWPROF_KEEP_ENDED", "20M").kept.count, UINT64_MAX);
    assert_int_equal(with("HWPROF_KEEP_ENDED", "All").kept.bytes, UINT64_MAX);
    assert_int_equal(with("HWPROF_KEEP_ENDED", "").kept.count, 64);
    assert_true(with("HWPROF_PAUSED", "yes").paused);
    assert_false(with("HWPROF_QUIET", "false").quiet);
}

static void a_bad_value_changes_nothing_and_says_what_would_do(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"HWPROF_RING", "-1"},     {"HWPROF_RING", "64"},     {"HWPROF_RING", "99999999999999G"},
        {"HWPROF_RING", "12Q"},    {"HWPROF_STACKS", "2.5"},  {"HWPROF_STACKS", "ms"},
        {"HWPROF_BUDGET", "101%"}, {"HWPROF_BUDGET", "0.02"}, {"HWPROF_BUDGET", "nan"},
        {"HWPROF_READ", "fast"},   {"HWPROF_PAUSED", "2"},    {"HWPROF_KEEP_ENDED", "-1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings = SETTINGS_DEFAULT;
        struct error err;
        assert_true(settings_set(&settings, cases[i][0], cases[i][1], &err) < 0);
        assert_int_equal(settings.ring_bytes, SETTINGS_DEFAULT.ring_bytes);
        assert_false(settings.stacks_one_in || settings.budget_ppm || settings.paused);
        assert_says(err.text, cases[i][0]);
        assert_says(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_people_type_them),
        cmocka_unit_test(a_bad_value_changes_nothing_and_says_what_would_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
