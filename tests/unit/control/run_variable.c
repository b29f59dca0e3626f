#include "common/control/run_variable.h"
#include "common/util/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TOKEN "0123456789abcdef0123456789abcdef"

static void a_value_is_read_as_it_was_written(void **state)
{
    (void)state;
    const struct run_variable written = {.is_first = true,
                                         .forbids_trials = true,
                                         .id = 0x2a,
                                         .monitor = {0xbeef, 1000, TOKEN},
                                         .log = 0xf00d,
                                         .lineage = "/812.40177/815.40179",
                                         .pattern = "/a:b/%p.hwp"};
    char setting[RUN_SETTING_BYTES];
    const char *value = run_variable_format(setting, &written);
    assert_string_equal(setting, "HWPROF_RUN=+000000000000002a@000000000000beef!000003e8." TOKEN
                                 ",0000f00d/812.40177/815.40179:/a:b/%p.hwp");
    assert_int_equal(value[1 + RUN_NO_TRIALS_AT], RUN_NO_TRIALS);

    struct run_variable read;
    assert_true(run_variable_parse(&read, value));
    assert_true(read.is_first && read.forbids_trials);
    assert_int_equal(read.id, written.id);
    assert_int_equal(read.monitor.name, written.monitor.name);
    assert_int_equal(read.monitor.uid, written.monitor.uid);
    assert_string_equal(read.monitor.token, TOKEN);
    assert_int_equal(read.log, written.log);
    assert_int_equal(lineage_last(read.lineage).pid, 815);
    assert_string_equal(read.pattern, written.pattern);
}

static void a_run_needs_no_monitor_and_no_lineage(void **state)
{
    (void)state;
    struct run_variable read;
    assert_true(run_variable_parse(&read, "000000000000002a:/out/"));
    assert_false(read.is_first || read.forbids_trials || *read.monitor.token);
    assert_int_equal(lineage_last(read.lineage).pid, 0);
    assert_string_equal(read.pattern, "/out/");
}

static void other_values_name_no_run(void **state)
{
    (void)state;
    static const char *const values[] = {NULL,
                                         "",
                                         "+",
                                         "2a:/out/",
                                         "000000000000002a",
                                         "000000000000002a:",
                                         "000000000000002a@beef:/out/",
                                         "000000000000002a/812.x:/out/"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct run_variable read;
        assert_false(run_variable_parse(&read, values[i]));
        assert_false(read.is_first || read.id || *read.pattern);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_is_read_as_it_was_written),
        cmocka_unit_test(a_run_needs_no_monitor_and_no_lineage),
        cmocka_unit_test(other_values_name_no_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
