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


def on_hybrid_cpu(*flags):
    if support.run(["unshare", "-rm", "true"]).returncode:
        support.machine_lacks("mount namespaces")
    pmus = "/sys/bus/event_source/devices"
    script = f"mount -t tmpfs none {pmus} && mkdir {pmus}/cpu_atom && echo 10 >{pmus}/cpu_atom/type"
    return ["unshare", "-rm", "sh", "-c", script + ' && "$@"', "sh", *support.simpmu(*flags)]


def test_every_call_reads_its_own_instructions_and_a_region_adds_only_its_own(tmp_path):
    events, report = profile(tmp_path, support.simpmu())
    instructions = counters(report)["instructions"]
    assert (instructions["min"], instructions["max"]) == (402, 402)
    assert 402 < counters(report, "around")["instructions"]["min"] < 402 + 40
    assert events["cycles"]["method"] == "rdpmc" and events["cycles"]["kernel"]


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
