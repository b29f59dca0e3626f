/* Each kind of machine gets the commands that it needs, and no others. */
#include "analyzer/doctor/advice.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static const struct machine healthy = {.has_pmu = true,
                                       .paranoid = 2,
                                       .nmi_watchdog = 1,
                                       .perf_user_access = MACHINE_UNKNOWN,
                                       .rdpmc = 1,
                                       .rdpmc_path = "/sys/cpu/rdpmc"};
static const struct symptoms none = {.hardware_works = true};
static const struct symptoms all = {.perf_missing = true, .hardware_missing = true};

/* `commands` has part of the first command of each piece of advice, up to a NULL. */
static void expect(const struct machine *machine, struct symptoms symptoms,
                   const char *const *commands)
{
    struct advice advice[ADVICE_MOST];
    size_t count = advice_give(machine, symptoms, advice), i = 0;
    for (; commands[i]; i++) {
        assert_true(i < count);
        assert_non_null(strstr(advice[i].steps[0].command, commands[i]));
    }
    assert_int_equal(count, i);
}

#define EXPECT(machine, symptoms, ...)                                                             \
    expect(machine, symptoms, (const char *const[]){__VA_ARGS__, NULL})

static void a_healthy_machine_needs_nothing(void **state)
{
    (void)state;
    EXPECT(&healthy, none, NULL);
}

static void the_paranoid_level_is_blamed_when_it_refuses(void **state)
{
    (void)state;
    struct machine machine = healthy;
    machine.kernel_errno = EACCES;
    EXPECT(&machine, none, "sudo sysctl kernel.perf_event_paranoid=1");
    machine.paranoid = 4;
    machine.user_errno = EACCES;
    machine.has_filter = true;
    EXPECT(&machine, all, "sudo sysctl kernel.perf_event_paranoid=1");
}

static void other_refusals_are_told_apart(void **state)
{
    (void)state;
    struct machine machine = healthy;
    machine.user_errno = machine.kernel_errno = ENOSYS;
    EXPECT(&machine, all, "CONFIG_PERF_EVENTS");
    machine.user_errno = machine.kernel_errno = EPERM;
    EXPECT(&machine, all, "journalctl");
    machine.has_filter = true;
    EXPECT(&machine, all, "--cap-add PERFMON");
    machine.has_pmu = false;
    EXPECT(&machine, all, "--cap-add PERFMON", "-cpu host");
}

static void a_guest_gets_its_hypervisors_command(void **state)
{
    (void)state;
    struct machine machine = healthy;
    machine.is_virtual = true;
    strcpy(machine.vendor, "VMware, Inc.");
    EXPECT(&machine, all, "vpmc.enable");
    EXPECT(&machine, none, NULL);
}

static void slow_reads_and_a_taken_counter_get_their_switches(void **state)
{
    (void)state;
    struct machine machine = healthy;
    EXPECT(&machine, ((struct symptoms){true, true, true}), "kernel.nmi_watchdog=0");
    machine.rdpmc = 0;
    EXPECT(&machine, none, "echo 1 | sudo tee /sys/cpu/rdpmc");
    machine.rdpmc = MACHINE_UNKNOWN;
    machine.perf_user_access = 0;
    EXPECT(&machine, none, "kernel.perf_user_access=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_machine_needs_nothing),
        cmocka_unit_test(the_paranoid_level_is_blamed_when_it_refuses),
        cmocka_unit_test(other_refusals_are_told_apart),
        cmocka_unit_test(a_guest_gets_its_hypervisors_command),
        cmocka_unit_test(slow_reads_and_a_taken_counter_get_their_switches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
