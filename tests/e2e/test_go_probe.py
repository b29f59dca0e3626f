"""The figures of Go functions follow their goroutines: states, moves, open calls and windows."""

import contextlib
import json
import re
import signal
import subprocess

import go_support
import pytest
import support
from support import function

STATES = ("running", "runnable", "blocked", "syscall", "gc-assist")
GOS = ["debian", pytest.param("current", marks=pytest.mark.slow)]


def program(go="debian", *flags, **settings):
    return go_support.build("go/goroutines.go", *flags, go=go, CGO_ENABLED="0", **settings)


def record_command(directory, funcs, *options):
    return [support.HWPROF, "record", "-o", directory, "-f", funcs, *options, "--"]


def record(directory, funcs, command, *options, env=None):
    """The report, and the numbers that the program printed."""
    done = support.run([*record_command(directory, funcs, *options), *command], env=env, check=True)
    printed = {name: float(value) for name, value in map(str.split, done.stdout.splitlines())}
    return support.report(directory), printed


def figure(report, name, event, key="total"):
    return function(report, name)["counters"][event][key]


@pytest.mark.parametrize("go", GOS)
def test_states_add_up_to_the_time_and_each_wait_lands_in_its_own(tmp_path, go):
    funcs = "main.sleeper,main.inKernel,main.yielder,main.churn"
    report, own = record(tmp_path, funcs, [program(go), "states"], "-e", "go-states")
    for name in funcs.split(","):
        time = figure(report, name, "time-ns")
        assert 0.5 * own[name] < time <= own[name]
        states = sum(figure(report, name, f"go-{state}-ns") for state in STATES)
        assert states == pytest.approx(time, abs=10)
    assert figure(report, "main.sleeper", "go-blocked-ns") > 39e6
    assert figure(report, "main.inKernel", "go-syscall-ns") > 39e6
    assert figure(report, "main.inKernel", "go-blocked-ns") == 0
    assert figure(report, "main.yielder", "go-runnable-ns") > 39e6
    assert figure(report, "main.churn", "go-gc-assist-ns") > 0
    assert figure(report, "main.sleeper", "go-gc-assist-ns") == 0


@pytest.mark.slow
def test_a_wait_for_an_iterator_is_blocked_time(tmp_path):
    pull = go_support.build("go/pull.go", go="current", CGO_ENABLED="0")
    report, _ = record(tmp_path, "main.consume", [pull], "-e", "go-states,cpu-time-ns")
    assert figure(report, "main.consume", "go-blocked-ns") > 49e6
    assert figure(report, "main.consume", "cpu-time-ns") < 5e6


@pytest.mark.parametrize("events", ["time-ns", "cpu-time-ns,context-switches"])
def test_self_leaves_out_callees_that_ended_on_other_threads(tmp_path, events):
    report, _ = record(tmp_path, "main.wander,main.nap", [program(), "moves"], "-e", events)
    assert [function(report, name)["calls"] for name in ("main.wander", "main.nap")] == [16, 320]
    naps = figure(report, "main.nap", "time-ns")
    assert naps > 320 * 200e3
    assert figure(report, "main.wander", "time-ns", "self") == pytest.approx(
        figure(report, "main.wander", "time-ns") - naps, abs=100
    )
    if "switches" in events:
        assert figure(report, "main.nap", "context-switches", "min") >= 1


@pytest.mark.parametrize(
    "go, experiment",
    [
        ("debian", ""),
        pytest.param("current", "", marks=pytest.mark.slow),
        pytest.param("current", "sizespecializedmalloc", marks=pytest.mark.slow),
    ],
)
def test_allocations_equal_those_of_allocs_per_run(tmp_path, go, experiment):
    built = program(go, GOEXPERIMENT=experiment) if experiment else program(go)
    options = ("-e", "allocs")
    report, own = record(
        tmp_path, "main.allocate", [built, "allocations"], *options, env={"GOGC": "off"}
    )
    assert function(report, "main.allocate")["calls"] == 200
    assert figure(report, "main.allocate", "allocs") == 200 * own["allocations"] > 0


def test_events_that_go_hides_are_lower_bounds(tmp_path):
    report, _ = record(tmp_path, "main.addOne", [program(), "sums", "3"], "-e", "frees,write-bytes")
    for event in ("frees", "write-bytes"):
        assert function(report, "main.addOne")["counters"][event]["bound"] == "lower"


def test_explain_names_the_state_and_the_callee(tmp_path):
    funcs = "main.handle,main.step,main.lookUp"
    record(tmp_path, funcs, [program(), "requests"], "-e", "go-states,cpu-time-ns")
    done = support.hwprof("explain", "--format", "json", "main.handle", tmp_path, check=True)
    (answer,) = json.loads(done.stdout)["functions"]
    assert answer["causes"][0]["cause"] == "go-blocked"
    assert answer["callee"]["name"] == "main.lookUp"
    assert answer["worst"]["goroutine"] > 0
    assert answer["callee"]["slow_calls"] == pytest.approx(1)
    assert answer["callee"]["typical_calls"] == pytest.approx(1)


def test_a_slowest_call_has_its_goroutine_without_the_ring(tmp_path):
    live, saved = tmp_path / "live", tmp_path / "saved.hwp"
    _, own = record(live, "main.handle", [program(), "one-goroutine"], "--ring", "0")
    support.hwprof("save", live, "-o", saved, check=True)
    for recording in (live, saved):
        text = support.hwprof("explain", "main.handle", recording, check=True).stdout
        assert f"on goroutine {own['goroutine']:.0f}." in " ".join(text.split())


def test_a_trace_gives_each_goroutine_a_track(tmp_path):
    record(tmp_path / "run", "main.wander,main.nap", [program(), "moves"])
    trace = tmp_path / "trace.json"
    support.hwprof("export", "--format", "trace", "-o", trace, tmp_path / "run", check=True)
    calls = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    tracks = {call["tid"] for call in calls}
    assert [sum(call["tid"] == track for call in calls) for track in tracks] == 16 * [21]
    assert not any(call["args"].get("cut") for call in calls)


def test_native_stacks_follow_frame_pointers(tmp_path):
    record(tmp_path, "main.addOne", [program(), "sums", "3"], env={"HWPROF_STACKS": "1"})
    text = support.hwprof("explain", "main.addOne", tmp_path, check=True).stdout
    assert re.search(r"main\.addThree.*main\.main.*runtime\.main", text, re.S)


def test_a_budget_counts_every_call_and_does_not_count_recursion_twice(tmp_path):
    command = [program(), "recursion", "3000"]
    report, own = record(tmp_path, "main.recurse", command, env={"HWPROF_BUDGET": "0.1%"})
    row = function(report, "main.recurse")
    assert row["measured"] < row["calls"] == 4 * 3000
    assert figure(report, "main.recurse", "time-ns", "p50") < own["main.recurse"] / 3000 * 1.5


@contextlib.contextmanager
def parked(directory, count, *options):
    """Yields the recording's pid, and a function that has the program obey a line."""
    command = [*record_command(directory, "main.park,main.tick", *options), program(), "parked"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with support.background([*command, str(count)], **pipes) as process:
        assert process.stdout.readline() == "parked\n"

        def obey(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        yield support.report(directory)["processes"][0]["pid"], obey


def test_parked_calls_are_open_and_marked_while_live_and_after_a_kill(tmp_path):
    def time_so_far():
        row = function(support.report(tmp_path), "main.park")
        assert (row["calls"], row["open"]) == (50, 50)
        assert row["counters"]["time-ns"]["bound"] == "lower"
        return row["counters"]["time-ns"]["total"]

    with parked(tmp_path, 50) as (pid, _):
        first = time_so_far()
        stat = support.hwprof("report", "--function", "main.park", tmp_path, check=True).stdout
        assert "a goroutine's open call is known only in part" in " ".join(stat.split())
        assert 0 < first < time_so_far() <= 50 * support.report(tmp_path)["duration_ns"]
        subprocess.run(["kill", f"-{signal.SIGKILL.value}", str(pid)], check=True)
        support.wait_for(lambda: support.report(tmp_path)["processes"][0]["state"] == "killed")
        assert time_so_far() > 0


@pytest.mark.parametrize("events", ["time-ns", "go-states,cpu-time-ns"])
def test_a_parked_call_has_only_its_time_within_the_window(tmp_path, events):
    with parked(tmp_path, 20, "-e", events) as (pid, obey):
        for step in ("tick", "reset", "tick", "stop", "tick", "start", "tick", "leave"):
            obey(step) if step in ("tick", "leave") else support.hwprof(step, pid, check=True)
        report = support.report(tmp_path)
    row = function(report, "main.park")
    assert (row["calls"], row["open"], function(report, "main.tick")["calls"]) == (20, 0, 2)
    assert 0 < row["counters"]["time-ns"]["min"]
    assert row["counters"]["time-ns"]["max"] <= 1.02 * report["duration_ns"]
    assert "bound" not in row["counters"]["time-ns"]


def test_a_call_that_began_in_a_pause_counts_once_it_outlasts_it(tmp_path):
    with parked(tmp_path, 20, "--paused") as (pid, obey):
        assert not any(row["calls"] for row in support.report(tmp_path)["functions"])
        support.hwprof("start", pid, check=True)
        assert function(support.report(tmp_path), "main.park")["open"] == 20
        obey("leave")
        row = function(support.report(tmp_path), "main.park")
    assert (row["calls"], row["open"], row["measured"]) == (20, 0, 20)


@pytest.mark.slow
def test_memory_for_a_goroutine_is_small_beside_its_stack(tmp_path):
    def resident_bytes(pid):
        with open(f"/proc/{pid}/status") as status:
            return 1024 * int(re.search(r"RssAnon:\s*(\d+)", status.read())[1])

    count = 100_000
    with parked(tmp_path / "unmeasured", count, "-f", "!main.park") as (pid, _):
        without = resident_bytes(pid)
    with parked(tmp_path / "measured", count) as (pid, _):
        assert function(support.report(tmp_path / "measured"), "main.park")["open"] == count
        assert resident_bytes(pid) - without < 512 * count


@pytest.mark.slow
def test_instructions_leave_out_the_probe_and_other_goroutines_on_the_simulated_pmu(tmp_path):
    built = go_support.build("go/stepped.go")
    env = {"HWPROF_EVENTS": "instructions", "GODEBUG": "asyncpreemptoff=1", "GOMAXPROCS": "1"}
    funcs = "main.addOne,main.addThree,main.handOver,main.turn"
    report = support.profile(
        [built], funcs, tmp_path, env=env, prefix=support.simpmu(), timeout=300
    ).report()
    one = function(report, "main.addOne")["counters"]["instructions"]
    assert one["min"] == one["max"] == 1  # the increment; a call ends before its ret
    three = function(report, "main.addThree")["counters"]["instructions"]
    # 14 of its own and its callees', perhaps a nop, and its patch's two jumps
    assert 14 <= three["min"] == three["max"] <= 17
    turn = function(report, "main.turn")["counters"]["instructions"]
    assert turn["max"] == pytest.approx(40 * turn["min"], rel=0.03)
    waiting = function(report, "main.handOver")["counters"]["instructions"]
    assert "bound" not in waiting
    assert 2 * turn["min"] < waiting["min"] <= waiting["max"] < turn["max"] / 2
