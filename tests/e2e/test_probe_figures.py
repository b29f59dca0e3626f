"""The library's figures, against what a program knows by itself."""

import re

import pytest
import support

KNOWN = "probe/known.c"
TASK_CLOCK = "software/config=1/"  # a perf event that needs no PMU


def told(run, name):
    return int(re.search(rf"^{name}=(\d+)$", run.stderr, re.M)[1])


def profile(mode, funcs, directory, prefix=(), **settings):
    env = {f"HWPROF_{name}": value for name, value in settings.items()}
    command = [support.build(KNOWN), mode]
    return support.profile_unharmed(command, funcs, directory, env=env, prefix=prefix)


def event(report, name):
    return next(event for event in report["events"] if event["name"] == name)


@pytest.mark.parametrize("denied", [False, True])
@pytest.mark.parametrize("events", ["cs,cpu-time-ns", "cs,cpu-time-ns,page-faults"])
def test_switches_and_times_are_the_kernels(tmp_path, denied, events):
    prefix = support.confine("perf-denied") if denied else ()
    run = profile("mixture", "mixture,nap,tiny", tmp_path, prefix, EVENTS=events)
    report = run.report()
    counters = support.function(report, "mixture")["counters"]
    # The program's own readings lie inside the call, and its printing after them.
    assert 0 <= counters["context-switches"]["total"] - told(run, "switches") <= 5
    assert support.function(report, "nap")["counters"]["context-switches"]["total"] >= 270
    # Those include the probe's share.
    assert 0.5 < counters["cpu-time-ns"]["total"] / told(run, "cpu") < 1.05
    assert counters["time-ns"]["total"] > 0.7 * told(run, "time")


def test_page_faults_are_exact_and_none_is_the_librarys(tmp_path):
    report = profile("fault", "touch,main", tmp_path, EVENTS="minor-faults").report()
    faults = support.function(report, "touch")["counters"]["minor-faults"]
    assert faults["min"] == faults["p50"] == 100 and faults["total"] <= 2005


def test_the_time_that_counters_take_to_read_is_in_no_call(tmp_path):
    report = profile("nest", "wrapper,tiny", tmp_path, EVENTS=f"page-faults,{TASK_CLOCK}").report()
    if event(report, TASK_CLOCK)["status"] != "ok":
        support.machine_lacks("the right to perf events")
    # The kernel's clock does see those system calls, and calibration tells what they cost.
    reading_ns = event(report, TASK_CLOCK)["probe_share"]
    assert support.function(report, "wrapper")["counters"]["time-ns"]["p50"] < reading_ns / 4


def test_a_perf_event_outlives_the_closing_of_its_descriptor(tmp_path):
    report = profile("fault", "touch,main", tmp_path, EVENTS=TASK_CLOCK).report()
    if event(report, TASK_CLOCK)["status"] != "ok":
        support.machine_lacks("the right to perf events")
    touch = support.function(report, "touch")["counters"][TASK_CLOCK]
    assert touch["min"] > 0 and touch.get("partial_calls", 0) <= 1
    assert support.function(report, "main")["counters"][TASK_CLOCK]["partial_calls"] == 1


def test_system_calls_are_counted_without_the_librarys_own(tmp_path):
    mount = "{ mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing; }"
    if support.run(["unshare", "-m", "sh", "-c", mount]).returncode:
        support.machine_lacks("the right to tracepoints")
    prefix = ["unshare", "-m", "sh", "-c", mount + ' && "$@"', "sh"]
    report = profile("mixture", "mixture,nap,tiny", tmp_path, prefix, EVENTS="syscalls,cs").report()
    if event(report, "syscalls")["status"] != "ok":
        support.machine_lacks("the tracepoint of system calls")
    totals = [
        support.function(report, name)["counters"]["syscalls"]["total"]
        for name in ("tiny", "nap", "mixture")
    ]
    assert totals[:2] == [0, 300] and 305 <= totals[2] <= 307


def test_low_limits_leave_the_program_its_descriptors_and_no_false_figure():
    prefix = ["prlimit", "--nofile=64", "--memlock=0", *support.unprivileged()]
    run = profile("crowd", "nap", support.scratch_directory(), prefix, EVENTS=f"cs,{TASK_CLOCK}")
    nap = support.function(run.report(), "nap")
    assert told(run, "descriptors") >= 64 - 3 - 64 // 8 - 1
    assert nap["measured"] == 200 and nap["counters"]["context-switches"]["total"] >= 150
    if TASK_CLOCK in nap["counters"]:
        assert nap["counters"][TASK_CLOCK]["partial_calls"] >= 200 - 64 // 8
        assert nap["counters"][TASK_CLOCK].get("min", 1) > 0


def test_the_librarys_thread_gives_way_when_the_program_must_be_alone(tmp_path):
    assert profile("alone", "tiny", tmp_path).stdout == "0\n"


def test_past_the_limit_on_paths_calls_fold_and_totals_hold(tmp_path):
    run = profile("paths", "all_paths,left,right", tmp_path, RING=0)
    report = run.report()
    rows = [support.function(report, name) for name in ("all_paths", "left", "right")]
    assert [row["measured"] for row in rows] == [1, 8 << 16, 8 << 16]
    whole, *branches = (row["counters"]["time-ns"] for row in rows)
    assert all(branch["total"] <= whole["total"] for branch in branches)
    assert sum(part["self"] for part in (whole, *branches)) == pytest.approx(whole["total"], 0.01)
    assert run.recordings[0].stat().st_size < 10 << 20


def test_a_budget_keeps_counts_exact_and_its_estimate_near(tmp_path):
    report = profile("hot", "hot,uneven,recurse", tmp_path, BUDGET="10%").report()
    hot, uneven, recurse = (support.function(report, n) for n in ("hot", "uneven", "recurse"))
    assert (hot["measured"], uneven["calls"], recurse["calls"]) == (1, 400000 + 6300, 6300)
    assert 100 < uneven["measured"] < uneven["calls"] / 4
    whole, estimate = (row["counters"]["cpu-time-ns"] for row in (hot, uneven))
    assert estimate["estimated"] and 0.5 < estimate["total"] / whole["total"] < 2
    assert recurse["counters"]["cpu-time-ns"]["total"] < whole["total"]


def test_gdb_sees_the_callers_of_a_measured_call(tmp_path):
    commands = [
        "set exec-wrapper " + " ".join(support.preload("mixture,nap")),
        "set breakpoint pending on",
        "break usleep",
        "run mixture",
        "backtrace",
    ]
    options = [word for command in commands for word in ("-ex", command)]
    done = support.run(
        [support.need("gdb"), "-batch", "-nx", *options, support.build(KNOWN)], cwd=tmp_path
    )
    frames = re.findall(r"^#\d+ +(?:\S+ in )?(\w+) ", done.stdout, re.M)
    assert [name for name in frames[1:] if name != "thunk_pool"] == [
        "nap",
        "mixture",
        "main",
    ], done.stdout
    assert len(frames) == 6
