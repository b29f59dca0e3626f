"""The figures of `hwprof report`, on recordings whose every call is known."""

import math
import os
import random

import pytest

import support
import synthetic
from synthetic import Recording


def counters(report, name):
    return support.function(report, name)["counters"]


def text(*arguments, **options):
    return support.hwprof("report", *arguments, check=True, **options).stdout


def test_total_includes_callees_and_self_leaves_them_out(tmp_path):
    recording = Recording(["context-switches"])
    thread = recording.thread()
    thread.call("outer", 1000, 5, times=2)
    thread.call("outer/inner", 300, 1, times=4)
    thread.call("inner", 50, 0)
    report = support.report(recording.save(tmp_path / "a.hwp"))
    outer, inner = counters(report, "outer"), counters(report, "inner")
    assert (outer["time-ns"]["total"], outer["time-ns"]["self"]) == (2000, 800)
    assert outer["context-switches"]["self"] == 6
    assert (inner["time-ns"]["total"], inner["time-ns"]["mean"]) == (1250, 250)
    assert inner["context-switches"]["zero_calls"] == 1


def test_selves_add_up_to_the_total_however_ticks_round(tmp_path):
    recording = Recording()
    recording.header.ticks_per_second = 3 * 10**9
    thread = recording.thread()
    for path, ticks in [("a", 300), ("a/b", 50), ("a/c", 50), ("a/d", 50)]:
        thread.call(path, ticks)
    report = support.report(recording.save(tmp_path / "a.hwp"))
    assert sum(counters(report, name)["time-ns"]["self"] for name in "abcd") == 100


def test_recursion_counts_once_in_the_total(tmp_path):
    recording = Recording()
    thread = recording.thread()
    for path, time in [("a", 1000), ("a/b", 700), ("a/b/a", 400)]:
        thread.call(path, time)
    row = support.function(support.report(recording.save(tmp_path / "a.hwp")), "a")
    time = row["counters"]["time-ns"]
    assert (row["calls"], time["total"], time["self"]) == (2, 1000, 700)


@pytest.mark.parametrize("seed", range(5))
def test_percentiles_of_merged_processes_are_within_three_percent(tmp_path, seed):
    draw = random.Random(seed)
    times = []
    for index in range(3):
        recording = Recording()
        for thread in recording.thread(), recording.thread():
            for _ in range(draw.choice([1, 30, 400])):
                times.append(int(draw.lognormvariate(9, 3)))
                thread.call("work", times[-1])
        recording.save(tmp_path / f"{index}.hwp")
    times.sort()
    time = counters(support.report(tmp_path), "work")["time-ns"]
    assert (time["min"], time["max"], time["total"]) == (times[0], times[-1], sum(times))
    for percent in 50, 90, 95, 99:
        exact = times[math.ceil(len(times) * percent / 100) - 1]
        assert time[f"p{percent}"] == pytest.approx(exact, rel=0.03)


def test_an_open_call_has_a_total_and_an_age_but_no_percentiles(tmp_path):
    recording = Recording(["context-switches"])
    thread = recording.thread()
    thread.open_call("loop", 5_000_000, 70)
    thread.call("loop/step", 1_000_000, 20, times=3)
    recording.header.state = synthetic.RUNNING
    recording.thread("other").head.raw[0] = thread.head.raw[0] + 120_000_000
    path = recording.save(tmp_path / "a.hwp")
    row = support.function(support.report(path), "loop")
    assert (row["calls"], row["open"], row["open_age_ns"]) == (1, 1, 120_000_000)
    switches = row["counters"]["context-switches"]
    assert switches == {"total": 70, "self": 10, "bound": "lower", "self_bound": "lower"}
    assert "1 call was still open, and counted up to a reading 120 ms before" in text(path)
    assert "loop [1 open]" in text(path, "--format", "table")
    assert "killed" in text(path)


def test_an_open_call_with_no_later_reading_is_not_shown_as_free(tmp_path):
    recording = Recording(["context-switches"])
    recording.thread().open_call("wait", 0, 0)
    recording.header.state = synthetic.RUNNING
    path = recording.save(tmp_path / "a.hwp")
    row = support.function(support.report(path), "wait")
    assert (row["calls"], row["open"], row["counters"]) == (1, 1, {})
    assert "killed before any later reading" in text(path)


def test_a_call_that_began_in_a_pause_is_none_while_that_lasts(tmp_path):
    recording = Recording()
    thread = recording.thread()
    thread.open_call("wait", 0)
    recording.header.control = thread.head.control = 3
    assert support.report(recording.save(tmp_path / "a.hwp"))["functions"] == []


def test_an_unavailable_event_is_never_zero_and_is_explained_once(tmp_path):
    recording = Recording(["cycles", "instructions"])
    for event in "cycles", "instructions":
        recording.unavailable(event, "there is no PMU", "turn one on")
    recording.thread().call("a", 10, 0, 0)
    recording.thread().call("b", 10, 0, 0)
    path = recording.save(tmp_path / "a.hwp")
    report = support.report(path)
    assert [event["status"] for event in report["events"]] == ["ok", "unavailable", "unavailable"]
    assert list(counters(report, "a")) == ["time-ns"]
    assert text(path).count(" <not supported> cycles\n") == 2
    for style in "stat", "table", "tree":
        assert text(path, "--format", style).count("there is no PMU; turn one on") == 1
    assert "cycles" not in text(path, "--format", "csv")


def test_partly_counted_calls_are_marked_and_give_no_ratio(tmp_path):
    recording = Recording(["cycles", "instructions"])
    thread = recording.thread()
    thread.call("mixed", 10, 100, 200)
    thread.call("mixed", 10, 30, 60, partial=(1, 2))
    thread.call("never", 10, 0, 0, partial=(1, 2))
    path = recording.save(tmp_path / "a.hwp")
    report = support.report(path)
    cycles = counters(report, "mixed")["cycles"]
    assert (cycles["total"], cycles["min"], cycles["partial_calls"]) == (130, 100, 1)
    assert "ipc" not in support.function(report, "mixed")
    assert "cycles" not in counters(report, "never")
    assert "130 cycles  # at least: 1 partial call" in text(path)
    assert "<not counted> cycles" in text(path)
    assert ">130" in text(path, "--format", "table")


def test_an_event_that_only_some_processes_counted_is_partial(tmp_path):
    for name, events in ("a", ["cycles"]), ("b", []):
        recording = Recording(events)
        recording.thread().call("work", *[10, 500][: 1 + len(events)], times=3)
        recording.save(tmp_path / f"{name}.hwp")
    cycles = counters(support.report(tmp_path), "work")["cycles"]
    assert (cycles["total"], cycles["mean"], cycles["partial_calls"]) == (1500, 500, 3)


def test_intervals_under_a_budget_cover_the_true_total(tmp_path):
    draw, truths = random.Random(1), {}
    recording = Recording(size=4 << 20)
    for index in range(100):
        thread = recording.thread(tid=5000 + index)
        times = [int(draw.expovariate(1 / 500)) for _ in range(2000)]
        sampled = [time for time in times if draw.random() < 1 / 20]
        for time in sampled:
            thread.call("hot", time, weight=20)
        thread.pass_over("hot", len(times) - len(sampled))
        truths[5000 + index] = sum(times)
    path = recording.save(tmp_path / "a.hwp")
    row = support.function(support.report(path), "hot")
    assert row["calls"] == 200_000 > 10 * row["measured"]
    intervals = {each["tid"]: each["counters"]["time-ns"]["interval"] for each in row["threads"]}
    assert sum(low <= truths[tid] <= high for tid, (low, high) in intervals.items()) >= 90
    low, high = row["counters"]["time-ns"]["interval"]
    assert low <= sum(truths.values()) <= high < 1.07 * low
    assert "# estimate, +-" in text(path, "--thread", "0")
    assert "~" in text(path).splitlines()[1]


def test_an_estimate_is_no_surer_than_its_samples(tmp_path):
    recording = Recording(["context-switches"])
    recording.events["time-ns"].probe_noise = 4
    thread = recording.thread()
    for name, time in ("fine", 10), ("impossible", 10_000):
        thread.call(name, time, 0, times=1000, weight=100)
        thread.pass_over(name, 99_000)
    report = support.report(recording.save(tmp_path / "a.hwp"))
    low, high = counters(report, "fine")["time-ns"]["interval"]
    assert low < 620_000 and 1_380_000 < high
    assert counters(report, "fine")["context-switches"]["interval"] == [0, 297]
    capped = counters(report, "impossible")["time-ns"]
    assert capped["total"] == report["processes"][0]["duration_ns"] and "interval" not in capped


def test_a_rough_estimate_is_no_lower_bound_and_fits_the_time_that_was_measured(tmp_path):
    recording = Recording()
    recording.events["time-ns"].probe_noise = 400
    thread = recording.thread()
    for name, time, calls in ("tiny", 600, 100_000), ("large", 10_000, 1000):
        thread.call(name, time, times=100, weight=calls // 100)
        thread.pass_over(name, calls - 100)
        recording.function(name).flags |= synthetic.TAKEN_OFF
        recording.interval(name, 0, 30_000_000)
    path = recording.save(tmp_path / "a.hwp")
    report = support.report(path)
    tiny, large = (counters(report, name)["time-ns"] for name in ("tiny", "large"))
    assert tiny["total"] == pytest.approx(30_000_000, abs=1)
    assert (tiny["bound"], large["bound"]) == ("neither", "lower")
    assert support.function(report, "tiny")["calls_bound"] == "lower"
    for form in "table", "tree":
        shown = text(path, "--format", form)
        assert "?~30.0 ms" in shown and ">~10.0 ms" in shown and ">~30" not in shown


def test_a_probe_that_was_taken_off_is_found_by_either_name_of_its_library(tmp_path):
    link = tmp_path / "libfront.so.1"
    link.symlink_to("libback.so.1.2")
    link.touch()
    recording = Recording()
    recording.thread().call("other", 100)
    recording.function("tiny", module=str(link)).flags |= synthetic.TAKEN_OFF
    path = recording.save(tmp_path / "a.hwp")
    for library in "libfront.so.1", "libback.so.1.2":
        refusal = support.hwprof("report", "-f", f"tiny@{library}", path)
        assert "taken off to hold the budget" in refusal.stderr


def test_a_margin_above_its_total_is_given_in_the_events_unit(tmp_path):
    recording = Recording()
    recording.events["time-ns"].probe_noise = 100
    thread = recording.thread()
    thread.call("tiny", 1, times=1000, weight=100)
    thread.pass_over("tiny", 99_000)
    path = recording.save(tmp_path / "a.hwp")
    assert "# estimate, +-9.91 ms" in text(path, "--format", "stat")
    assert " 9.91 ms " in text(path, "--format", "table")


def test_a_row_within_the_probes_noise_is_marked(tmp_path):
    recording = Recording()
    recording.events["time-ns"].probe_noise = 8
    thread = recording.thread()
    thread.call("tiny", 3, times=9)
    thread.call("large", 300, times=9)
    path = recording.save(tmp_path / "a.hwp")
    report = support.report(path)
    assert counters(report, "tiny")["time-ns"]["within_noise"]
    assert "within_noise" not in counters(report, "large")["time-ns"]
    table = text(path, "--format", "table")
    assert "tiny [noise]" in table and "large [noise]" not in table


def test_ipc_and_misses_per_thousand_instructions(tmp_path):
    recording = Recording(["cycles", "instructions", "cache-misses"])
    recording.thread().call("work", 10, 4000, 6000, 15)
    path = recording.save(tmp_path / "a.hwp")
    row = support.function(support.report(path), "work")
    assert (row["ipc"], row["counters"]["cache-misses"]["per_1000_instructions"]) == (1.5, 2.5)
    assert "1.50 instructions per cycle" in text(path)
    assert "2.50 cache-misses per 1,000 instructions" in text(path)
    assert text(path, "--format", "table").splitlines()[1].split()[-3:] == ["1.50", "2.50", "work"]


def test_calls_counted_at_entry_only_have_no_figures(tmp_path):
    recording = Recording()
    function = recording.function("main.work")
    function.unattributed_calls, function.flags = 12, 1
    function.reason = recording.text("a Go function")
    path = recording.save(tmp_path / "a.hwp")
    row = support.function(support.report(path), "main.work")
    assert (row["calls"], row["measured"], row["counters"]) == (12, 0, {})
    assert "<not counted> time-ns" in text(path)
    for style in "stat", "table", "tree":
        assert "a Go function" in text(path, "--format", style)


def test_a_selector_that_a_child_matched_is_not_reported_as_missed(tmp_path):
    parent, child = Recording(), Recording()
    parent.note(synthetic.UNMATCHED, "in_child", "no such function")
    parent.note(synthetic.UNMATCHED, "nowhere", "no such function")
    parent.note(synthetic.WARNING, "", "the disk was full")
    child.note(synthetic.MATCHED, "in_child")
    parent.save(tmp_path / "a.hwp")
    child.save(tmp_path / "b.hwp")
    report = support.report(tmp_path)
    assert report["skipped"] == [{"name": "nowhere", "reason": "no such function"}]
    assert report["warnings"] == ["the disk was full"]
    assert "No match for 'nowhere'" in text(tmp_path) and "the disk was full" in text(tmp_path)


def test_a_process_named_twice_counts_once(tmp_path):
    recording = Recording()
    recording.thread().call("work", 10, times=7)
    first, copy = recording.save(tmp_path / "a.hwp"), recording.save(tmp_path / "copy.hwp")
    assert support.function(support.report(first, copy, tmp_path), "work")["calls"] == 7


def test_with_no_path_the_newest_run_is_shown_whole(tmp_path):
    for name, run_id, started_s in ("new", 2, 50), ("child", 2, 51), ("old", 1, 0), ("late", 1, 99):
        recording = Recording(run_id=run_id, started_s=started_s)
        recording.thread().call(f"in_{name}", 10)
        recording.save(tmp_path / f"{name}.hwp")
    shown = text("--format", "csv", cwd=tmp_path).splitlines()[1:]
    assert sorted(line.split(",")[0] for line in shown) == ["in_child", "in_new"]


def damaged(recording):
    node = recording.thread().call("work", 10)
    node.next = node.ref


def newer(recording):
    recording.header.version = 3


def truncated(recording):
    recording.thread().call("work", 10)
    return bytes(recording.memory[: recording.header.used - 100])


BAD_FILES = {
    "is empty": lambda recording: b"",
    "not a hwprof recording": lambda recording: b"some text\n" * 500,
    "it is a program": lambda recording: b"\x7fELF" + bytes(4000),
    "compressed with gzip": lambda recording: b"\x1f\x8b" + bytes(40),
    "is truncated: it has 40 ": lambda recording: bytes(recording.memory[:40]),
    "is truncated": truncated,
    "upgrade hwprof": newer,
    "is damaged": damaged,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_one_line_and_status_2(tmp_path, message):
    recording, path = Recording(), tmp_path / "bad.hwp"
    content = BAD_FILES[message](recording)
    recording.save(path)
    if content is not None:
        path.write_bytes(content)
    done = support.hwprof("report", path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr and str(path) in done.stderr


def test_what_is_no_file_gets_one_line_and_status_2(tmp_path):
    os.mkfifo(tmp_path / "pipe.hwp")
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (["report", "gone.hwp"], "No such file"),
        (["pipe.hwp"], "not a regular file"),
        (["report", "empty"], "has no recording"),
        (["reprot"], "did you mean 'report'"),
    ]:
        done = support.hwprof(*arguments, cwd=tmp_path)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert message in done.stderr
    assert "hwprof record" in support.hwprof("report", cwd=tmp_path / "empty").stderr
