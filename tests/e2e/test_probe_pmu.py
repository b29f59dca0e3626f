"""Hardware counters on PMUs that misbehave. All but the last are simulated."""

import pytest
import support

EVENTS = ["cycles", "instructions", "cache-misses", "branch-misses"]
EXACT = dict(zip(EVENTS, [1206, 402, 100, 100]))
pytestmark = pytest.mark.slow


def report_of(command, funcs, directory, prefix, events, read):
    env = {"HWPROF_EVENTS": ",".join(events), "HWPROF_READ": read}
    run = support.profile(command, funcs, directory, env=env, prefix=prefix, timeout=900)
    assert run.returncode == 0, run.stderr
    return run.report()


def profile(directory, prefix, calls=12, events=EVENTS, read="rdpmc"):
    command = [support.build("probe/counted.c"), calls]
    report = report_of(command, "inner", directory, prefix, events, read)
    return {event["name"]: event for event in report["events"]}, report


def counters(report, name="inner"):
    return support.function(report, name)["counters"]


def assert_whole_calls_are_exact(report, events=EVENTS):
    """A call in which the kernel moved a counter has run a few of the probe's instructions more."""
    for name in events:
        figures = counters(report)[name]
        assert figures["p50"] == pytest.approx(EXACT[name], 0.03), (name, figures)
        assert figures["min"] > 0.9 * EXACT[name], (name, figures)


def after_mounts(script, flags):
    if support.run(["unshare", "-rm", "true"]).returncode:
        support.machine_lacks("mount namespaces")
    return ["unshare", "-rm", "sh", "-c", script + ' && "$@"', "sh", *support.simpmu(*flags)]


def on_hybrid_cpu(*flags, pmus=None):
    """`pmus` gives the type of each kind of core's PMU."""
    folder = "/sys/bus/event_source/devices"
    steps = [f"mount -t tmpfs none {folder}"]
    for name, number in (pmus or {"cpu_core": 4, "cpu_atom": 10}).items():
        pmu = f"{folder}/{name}"
        steps += [f"mkdir {pmu}", f"echo {number} >{pmu}/type", f"echo 0 >{pmu}/cpus"]
    return after_mounts(" && ".join(steps), flags)


def with_cpu_flags(directory, cpu_flags, *flags):
    (directory / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: {cpu_flags}\n")
    return after_mounts(f"mount --bind {directory}/cpuinfo /proc/cpuinfo", flags)


def run_daemon(when, flag, events, read):
    command = [support.build("probe/daemon.c"), when]
    funcs, prefix = "as_root,on_*_thread,in_child", support.simpmu(flag)
    report = report_of(command, funcs, support.scratch_directory(), prefix, events, read)
    return {event["name"]: event for event in report["events"]}, report


def test_every_call_reads_its_own_instructions_and_a_region_adds_only_its_own(tmp_path):
    events, report = profile(tmp_path, support.simpmu())
    instructions = counters(report)["instructions"]
    assert (instructions["min"], instructions["max"]) == (402, 402)
    assert 402 < counters(report, "around")["instructions"]["min"] < 402 + 40
    assert events["cycles"]["method"] == "rdpmc" and events["cycles"]["kernel"]


@pytest.mark.parametrize(
    "event, read, is_exact",
    [("instructions", "read", False), ("instructions:u", "read", True)]
    + [("instructions", "rdpmc", True)],
)
def test_a_count_that_holds_its_own_system_call_is_never_called_exact(
    tmp_path, event, read, is_exact
):
    """The simulated kernel always takes the same path, as a real one may during calibration."""
    events, _ = profile(tmp_path, support.simpmu(), 2, [event], read)
    assert (events[event]["probe_noise"] == 0) == is_exact


def test_keeping_values_adds_no_instruction_to_a_call(tmp_path):
    command = [support.build("probe/counted.c"), 4]
    env = {"HWPROF_EVENTS": "instructions", "HWPROF_READ": "rdpmc", "HWPROF_ARGS": "inner:fparg1"}
    run = support.profile(command, None, tmp_path, env=env, prefix=support.simpmu(), timeout=900)
    instructions = counters(run.report())["instructions"]
    assert (instructions["min"], instructions["max"]) == (402, 402)
    assert sum(row["calls"] for row in run.report("--by", "fparg1")["functions"]) >= 4


@pytest.mark.parametrize("read", ["rdpmc", "read"])
def test_a_new_path_takes_nothing_from_its_caller_and_a_long_call_gains_nothing(tmp_path, read):
    prefix = support.simpmu()
    command = [support.build("probe/detours.c")]
    report = report_of(command, "inner,nap", tmp_path, prefix, ["instructions"], read)
    around = [counters(report, name)["instructions"]["total"] for name in "abcdef"]
    assert 402 + 5 <= min(around) < 402 + 40, around  # the calls, and the region's argument
    nap = counters(report, "nap")["instructions"]
    assert nap["min"] == nap["max"]


@pytest.mark.parametrize("flag", ["--two-counters", "--watchdog"])
def test_calls_that_a_group_sat_out_are_marked(tmp_path, flag):
    events, report = profile(tmp_path, support.simpmu(flag), calls=30)
    assert_whole_calls_are_exact(report)
    for name in EVENTS:
        assert 0 < counters(report)[name]["partial_calls"] < 32
        assert "took turns" in events[name]["reason"]


def test_both_kinds_of_core_are_counted(tmp_path):
    _, report = profile(tmp_path, on_hybrid_cpu("--hybrid"), 30, EVENTS[2:])
    for name in EVENTS[2:]:
        assert counters(report)[name]["total"] == 3200
        assert not counters(report)[name].get("partial_calls")


def test_calls_on_a_core_without_the_event_are_marked(tmp_path):
    _, report = profile(tmp_path, on_hybrid_cpu("--hybrid", "--bare-atom"), 30, EVENTS[2:])
    assert_whole_calls_are_exact(report, EVENTS[2:])
    assert counters(report)["cache-misses"]["partial_calls"] > 0


def test_a_thread_that_starts_on_an_efficiency_core_has_no_partial_calls(tmp_path):
    events, report = profile(tmp_path, on_hybrid_cpu("--hybrid", "--start-on-atom"), 30, EVENTS[2:])
    for name in EVENTS[2:]:
        assert "reason" not in events[name]
        assert counters(report)[name]["total"] == 3200
        assert not counters(report)[name].get("partial_calls")


def test_an_event_that_one_kind_of_core_lacks_takes_no_other_with_it(tmp_path):
    events, report = profile(tmp_path, on_hybrid_cpu("--hybrid", "--lean-atom"), 30, EVENTS[2:])
    assert counters(report)["branch-misses"]["total"] == 3200
    assert not counters(report)["branch-misses"].get("partial_calls")
    assert counters(report)["cache-misses"]["partial_calls"] > 0
    assert "some kinds" in events["cache-misses"]["reason"]


@pytest.mark.parametrize(
    ("names", "method"),
    [
        (["cpu_core", "cpu_atom", "cpu_lowpower"], "rdpmc"),
        (["armv9_cortex_x4", "armv9_cortex_a720", "armv9_cortex_a520"], "read"),
    ],
)
def test_three_kinds_of_core_are_counted(tmp_path, names, method):
    prefix = on_hybrid_cpu("--hybrid", "--low-power", pmus=dict(zip(names, [4, 10, 11])))
    events, report = profile(tmp_path, prefix, 50, ["branch-misses"])
    assert counters(report)["branch-misses"]["total"] == 5200
    assert not counters(report)["branch-misses"].get("partial_calls")
    assert events["branch-misses"]["method"] == method


def test_an_event_that_counts_64_a_cycle_does_not_wrap(tmp_path):
    prefix, command = support.simpmu(), [support.build("probe/flops.c")]
    report = report_of(command, "kernel,batch,step", tmp_path, prefix, ["rff03"], "rdpmc")
    for name in ("kernel", "batch"):
        assert counters(report, name)["rff03"]["total"] == 4 * 5_000_000_000


@pytest.mark.parametrize(("cpu_flags", "bound"), [("fpu hypervisor", "lower"), ("fpu", None)])
def test_an_event_that_never_counts_in_a_guest_is_a_bound(tmp_path, cpu_flags, bound):
    events, report = profile(tmp_path, with_cpu_flags(tmp_path, cpu_flags, "--filtered"), 2)
    assert counters(report)["cache-misses"].get("bound") == bound
    assert ("hypervisor" in events["cache-misses"].get("reason", "")) == bool(bound)
    assert "bound" not in counters(report)["branch-misses"]  # which stays 0 only at start-up
    assert "reason" not in events["branch-misses"]


@pytest.mark.parametrize("flags", [["--trapped"], []])
def test_a_hypervisor_that_traps_each_reading_is_named_with_its_cost(tmp_path, flags):
    prefix = with_cpu_flags(tmp_path, "fpu hypervisor", *flags)
    _, report = profile(tmp_path, prefix, 1, EVENTS[:2], "auto")
    assert any("adds 4 exits" in warning for warning in report["warnings"]) == bool(flags)


def test_another_users_turn_at_start_up_does_not_decide_the_method(tmp_path):
    events, report = profile(tmp_path, support.simpmu("--contended"), events=["instructions"])
    assert events["instructions"]["method"] == "rdpmc"
    assert_whole_calls_are_exact(report, ["instructions"])


def test_a_daemon_counts_user_mode_on_later_threads_and_the_total_is_a_bound():
    events, report = run_daemon("early", "--daemon", ["instructions", "cycles:k"], "rdpmc")
    for name in ("on_old_thread", "on_new_thread", "in_child"):
        instructions = counters(report, name)["instructions"]
        assert instructions["p50"] == pytest.approx(402, 0.03), name
        assert instructions["bound"] == "lower" and not instructions.get("partial_calls")
    assert "user mode alone" in events["instructions"]["reason"]
    assert "cycles:k" not in counters(report, "on_new_thread")


@pytest.mark.parametrize("read", ["rdpmc", "read"])
def test_a_daemon_that_changes_its_user_first_is_exact_in_user_mode(read):
    events, report = run_daemon("late", "--daemon", ["instructions"], read)
    assert (events["instructions"]["user"], events["instructions"]["kernel"]) == (True, False)
    for name in ("on_old_thread", "on_new_thread", "in_child"):
        instructions = counters(report, name)["instructions"]
        assert instructions["min"] == 402 and "bound" not in instructions, name


def test_a_daemon_that_may_open_no_event_is_told_the_real_cause():
    events, report = run_daemon("early", "--strict-daemon", ["instructions"], "rdpmc")
    assert counters(report, "on_old_thread")["instructions"]["total"] == 3 * 402
    assert "instructions" not in counters(report, "on_new_thread")
    assert "perf_event_paranoid" in events["instructions"]["remedy"]


@pytest.mark.parametrize("read", ["rdpmc", "read"])
@pytest.mark.parametrize("way", ["libc", "inline", "generated"])
def test_hardware_events_go_on_after_the_program_disables_its_own(tmp_path, way, read):
    command = [support.build("probe/perf_switch.c"), way, "between"]
    if support.run(command).returncode == 77:
        support.machine_lacks("perf events")
    report = report_of(command, "inner", tmp_path, support.simpmu(), EVENTS[2:], read)
    for figures in (counters(report)[name] for name in EVENTS[2:]):
        assert figures["total"] == 700 or (way == "generated" and figures["partial_calls"] == 1)
        assert figures["min"] == 100
        assert figures.get("bound") == ("lower" if way == "generated" else None)


@pytest.mark.parametrize("way", ["libc", "syscall"])
def test_a_call_keeps_what_it_does_between_two_prctls(tmp_path, way):
    command = [support.build("probe/perf_switch.c"), way, "within"]
    if support.run(command).returncode == 77:
        support.machine_lacks("perf events")
    prefix = support.simpmu()
    report = report_of(command, "switches_within", tmp_path, prefix, ["branch-misses"], "rdpmc")
    assert counters(report, "switches_within")["branch-misses"]["total"] == 100


def test_the_simulated_pmu_tells_an_unordered_reading():
    done = support.run([*support.simpmu("--reorder"), support.build("probe/unfenced.c")])
    assert done.stdout == "0 100\n"


@pytest.mark.parametrize("settings", [[], ["HWPROF_STACKS=4000000000"]], ids=["assembly", "c"])
def test_no_reading_overtakes_the_work_before_it(tmp_path, settings):
    prefix = ["env", *settings, *support.simpmu("--reorder")]
    _, report = profile(tmp_path, prefix, events=EVENTS[2:])
    for name in EVENTS[2:]:
        assert counters(report)[name]["min"] == counters(report)[name]["max"] == 100
        assert counters(report, "around")[name]["self"] == 0


def test_counters_that_stay_zero_are_unavailable(tmp_path):
    events, report = profile(tmp_path, support.simpmu("--stay-zero"), calls=1)
    assert all("stay at 0" in events[name]["reason"] for name in EVENTS)
    assert list(counters(report)) == ["time-ns"]


def test_a_thread_without_locked_memory_reads_as_exactly(tmp_path):
    _, report = profile(tmp_path, support.simpmu("--little-mlock"))
    assert counters(report)["instructions"]["total"] == 14 * 402


def test_denied_kernel_mode_is_said_and_read_can_be_chosen(tmp_path):
    wanted = ["instructions", "cycles:k", "branches"]
    events, report = profile(tmp_path, support.simpmu("--user-only"), 3, wanted, "read")
    assert (events["instructions"]["kernel"], events["instructions"]["method"]) == (False, "read")
    assert counters(report)["instructions"]["min"] == 402
    assert list(counters(report)) == ["time-ns", "instructions"]


def test_a_real_pmu_counts_a_known_function_exactly(tmp_path):
    events, report = profile(tmp_path, [], 10000, ["instructions:u"], "auto")
    if events["instructions:u"]["status"] != "ok":
        support.machine_lacks("a PMU")
    assert counters(report)["instructions:u"]["p50"] == pytest.approx(402, 0.03)
