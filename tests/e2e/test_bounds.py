"""A figure that is only a bound is marked on the figure itself, in every output."""

import functools
import json
import platform
import re

import pytest

import exports
import support
import synthetic
from exports import exported, line_of, sheet, shown

FUNCTIONS = "work,call_through_generated_code,stay_open,travel,tiny,many_tiny"
EVENTS = {"HWPROF_EVENTS": "context-switches"}


@functools.cache
def gaps(mode):
    if mode == "generated" and platform.machine() != "x86_64":
        pytest.skip("the generated code is x86-64's")
    program = support.build("bounds/gaps.c")
    return support.profile([program, mode], FUNCTIONS, support.scratch_directory(), env=EVENTS)


def time_of(report, name):
    return support.function(report, name)["counters"]["time-ns"]


def test_calls_that_were_only_counted_make_the_total_a_bound_and_stay_out_of_the_average():
    run = gaps("generated")
    work = time_of(run.report(), "work")
    assert (work["bound"], work["self_bound"]) == ("lower", "lower")
    assert "per_call_bound" not in work and work["mean"] == work["total"]
    total = f"{work['total']:,}"
    stat = shown(run, "report", "--format", "stat", "-f", "work")
    assert f" {total} time-ns  # at least: unmeasured calls (>{total})\n" in stat
    assert f" {total}.0 avg time-ns\n" in stat
    calls, measured, time, own, mean = line_of(run, "table", "work")[:5]
    assert (calls, measured, time[0], own[0], mean) == ("100", "1", ">", ">", time[1:])
    assert line_of(run, "tree", "work")[1] == time
    row = sheet(run)["work"]
    assert (int(row["time-ns.total"]), row["time-ns.bound"]) == (work["total"], "lower")
    assert "99 of its 100 calls were counted but not" in shown(run, "explain", "work")


def test_a_callers_self_is_an_upper_bound_when_callees_were_only_counted():
    run = gaps("generated")
    caller = time_of(run.report(), "call_through_generated_code")
    assert "bound" not in caller and caller["self_bound"] == "upper"
    time, own = line_of(run, "tree", "call_through_generated_code")[1:3]
    assert time[0].isdigit() and own[0] == "<"


def test_the_entry_point_is_no_callee_of_the_other_functions(tmp_path):
    report = support.profile([support.build("bounds/gaps.c"), "tiny"], "*", tmp_path).report()
    assert support.function(report, "_start")["measured"] == 0
    assert "self_bound" not in time_of(report, "many_tiny")


@pytest.mark.parametrize("name", ["a.folded", "a.svg", "a.pb.gz"])
def test_exports_mark_a_bound_in_the_frames_name(name):
    text = exported(gaps("generated"), name)
    assert "work [≥]" in text and "generated_code [" not in text
    assert "work [" not in exported(gaps("generated"), name, "-e", "calls")


def test_a_call_that_was_open_at_a_kill_is_a_bound_and_its_ended_callee_is_not():
    report = gaps("kill").report()
    assert time_of(report, "stay_open")["bound"] == "lower"
    assert "bound" not in time_of(report, "work")
    events = json.loads(exported(gaps("kill"), "a.json"))["traceEvents"]
    bounds = {each["name"]: each["args"].get("time-ns.bound") for each in events}
    assert (bounds["stay_open"], bounds["work"]) == ("lower", None)


def test_a_call_that_was_open_at_exit_is_whole():
    row = support.function(gaps("exit").report(), "stay_open")
    assert row["open"] == 1 and "bound" not in row["counters"]["time-ns"]


def test_an_open_call_keeps_its_own_counts_on_a_thread_that_was_never_switched_out(tmp_path):
    command = [support.build("bounds/gaps.c"), "exit"]
    run = support.profile(command, FUNCTIONS, tmp_path, env={"HWPROF_EVENTS": "allocs"})
    allocs = support.function(run.report(), "stay_open")["counters"]["allocs"]
    assert allocs == {"total": 7, "self": 7}


def test_a_live_open_call_is_whole_where_proc_gives_a_fresh_reading(tmp_path):
    command = [*support.preload(FUNCTIONS, EVENTS), support.build("bounds/gaps.c"), "wait"]

    def both_rows():
        done = support.hwprof("report", "--format", "json", tmp_path)
        return done.returncode == 0 and len(json.loads(done.stdout)["functions"]) == 2

    with support.background(command, cwd=tmp_path):
        support.wait_for(both_rows)
        row = support.function(support.report(tmp_path), "stay_open")
    assert row["open"] == 1
    assert [each.get("bound") for each in row["counters"].values()] == [None, None]


def test_a_call_that_returned_on_another_thread_makes_the_total_a_bound():
    row = support.function(gaps("fiber").report(), "travel")
    assert (row["calls"], row["counters"]["time-ns"]["bound"]) == (2, "lower")


def test_a_path_that_some_process_did_not_count_is_a_bound(tmp_path):
    for name, events in ("a", ["cycles"]), ("b", []):
        recording = synthetic.Recording(events)
        recording.thread().call("work", *[10, 500][: 1 + len(events)])
        recording.save(tmp_path / f"{name}.hwp")
    run = support.Run(0, "", "", tmp_path)
    assert line_of(run, "tree", "work") == ["2", "20 ns", "20 ns", "100.0%", ">500", "work"]
    assert support.function(run.report(), "work")["counters"]["cycles"]["bound"] == "lower"


def test_a_share_is_too_high_when_the_rest_of_the_whole_lacks_calls():
    recording = synthetic.Recording()
    thread = recording.thread()
    thread.call("whole", 300)
    thread.call("lacking", 100)
    thread.cell("lacking").unmeasured = 5
    run = exports.saved(recording)
    assert [line_of(run, "tree", name)[3] for name in ("whole", "lacking")] == ["<75.0%", ">25.0%"]


@pytest.mark.parametrize("whole_ns, shares", [(1, ["<0.1%", ">99.9%"]), (0, ["0.0%", ">100.0%"])])
def test_a_share_that_is_a_bound_stays_true_when_it_is_rounded(whole_ns, shares):
    recording = synthetic.Recording()
    thread = recording.thread()
    thread.call("whole", whole_ns)
    thread.call("lacking", 100000)
    thread.cell("lacking").unmeasured = 5
    run = exports.saved(recording)
    assert [line_of(run, "tree", name)[3] for name in ("whole", "lacking")] == shares


def test_zero_of_an_incomplete_event_never_reads_as_plain_zero():
    recording = synthetic.Recording(["allocs"])
    event = recording.events["allocs"]
    event.flags, event.reason = synthetic.INCOMPLETE, recording.text("an allocator is unseen")
    recording.thread().call("work", 10, 0, times=3)
    run = exports.saved(recording)
    allocs = support.function(run.report(), "work")["counters"]["allocs"]
    assert (allocs["total"], allocs["bound"], allocs["per_call_bound"]) == (0, "lower", "lower")
    for style in "table", "tree":
        assert line_of(run, style, "work")[-2] == ">0"
        assert "an allocator is unseen" in shown(run, "report", "--format", style)
    stat = shown(run, "report", "-e", "allocs", "--histogram")
    assert "0 allocs  # at least" in stat and "0.0 avg allocs  # at least (>0.0)" in stat
    assert re.search(r"per call( +>0){6}\n", stat) and re.search(r">0 +3 100.0%", stat)
    assert sheet(run)["work"]["allocs.bound"] == "lower"
    for name in "a.pb.gz", "a.svg", "a.json":
        assert "an allocator is unseen" in exported(run, name, "-e", "allocs")
    folded = support.hwprof("export", "--format", "folded", "-e", "allocs", *run.recordings)
    assert "an allocator is unseen" in folded.stderr


def test_the_probes_error_adds_up_in_a_caller_of_many_measured_calls():
    recording = synthetic.Recording()
    time = recording.events["time-ns"]
    time.probe_noise, time.probe_outer = 8, 4
    thread = recording.thread()
    thread.call("top", 1_000_000)
    thread.call("top/caller", 9000, times=2)
    thread.call("top/caller/tiny", 1, times=2000)
    run = exports.saved(recording)
    top, caller = time_of(run.report(), "top"), time_of(run.report(), "caller")
    assert (top["probe_error"], top["self_probe_error"]) == (20_020, 20)
    assert (caller["probe_error"], caller["self_probe_error"]) == (20_000, 20_000)
    assert caller["within_noise"] and "within_noise" not in top
    for style in "table", "tree":
        cells = line_of(run, style, "caller")
        assert cells[1:3] + cells[-1:] == ["~18.0 us", "~16.0 us", "caller [noise +-20.0 us]"]
        assert "~" not in "".join(line_of(run, style, "top"))
    assert "18,000 time-ns  # probe's noise, +-20,000" in shown(run, "report", "-f", "caller")
    assert "top;caller [~ noise] 16000\n" in exported(run, "a.folded")


def test_a_real_callers_error_is_at_least_the_noise_of_each_callees_call():
    report = gaps("tiny").report()
    noise = report["events"][0]["probe_noise"]
    assert time_of(report, "many_tiny")["probe_error"] >= 20_000 * (noise - 1) > 0
    assert "probe_error" not in time_of(report, "tiny")
