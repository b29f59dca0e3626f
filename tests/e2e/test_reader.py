"""The reader on what the library really writes: live files, rings that wrap, damaged copies."""

import json
import random
import shutil
from collections import defaultdict

import pytest

import support

BUSY = "loop,outer,inner"


def busy():
    return support.build("reader/busy.c")


@pytest.mark.parametrize("seed", range(12))
def test_the_ring_keeps_each_threads_latest_calls_whole_and_in_order(tmp_path, seed):
    draw = random.Random(seed)
    threads, calls = draw.randint(1, 4), draw.randint(1, 4000)
    events = draw.choice(["", ",context-switches", ",cpu-time-ns,context-switches,allocs,faults"])
    settings = {"HWPROF_RING": draw.choice(["32K", "100K", "8M"])}
    settings["HWPROF_EVENTS"] = "alloc-bytes" + events
    command = [support.build("reader/numbered.c"), seed, threads, calls]
    run = support.profile(command, "guard,numbered,inner", tmp_path, env=settings)
    report = run.report()
    ring = report["ring"]
    assert ring["records"] + ring["overwritten"] == sum(row["calls"] for row in report["functions"])
    assert ring["overwritten"] == 0 or settings["HWPROF_RING"] != "8M"
    assert ("lost its older records" in support.hwprof(tmp_path).stdout) == (
        ring["overwritten"] > 0
    )

    trace = support.hwprof("export", "--format", "trace", "-o", "-", tmp_path, check=True)
    records = [event for event in json.loads(trace.stdout)["traceEvents"] if event["ph"] == "X"]
    assert len(records) == ring["records"] > 0
    numbers = defaultdict(list)
    for record in sorted(records, key=lambda record: record["ts"]):
        if record["name"] == "numbered":
            numbers[record["tid"]].append(record["args"]["alloc-bytes"])
    for kept in numbers.values():
        assert kept == list(range(calls - len(kept) + 1, calls + 1))
    total = support.function(report, "numbered")["counters"]["alloc-bytes"]["total"]
    assert total == threads * calls * (calls + 1) // 2


def test_a_live_recording_is_consistent_at_every_reading(tmp_path):
    command = [*support.preload(BUSY, {"HWPROF_RING": "64K"}), busy(), 10**12]
    with support.background(command, cwd=tmp_path) as process:
        support.wait_for(lambda: "inner (thread" in support.hwprof("report", cwd=tmp_path).stdout)
        before = 0
        for _ in range(30):
            report = support.report(process.pid)
            assert report["processes"][0]["state"] == "live"
            loop, inner = support.function(report, "loop"), support.function(report, "inner")
            assert loop["open"] == loop["calls"] and inner["calls"] >= before
            assert loop["counters"]["time-ns"]["total"] >= inner["counters"]["time-ns"]["total"]
            for figures in inner["counters"].values():
                assert figures["min"] <= figures["p50"] <= figures["max"] <= figures["total"]
            before = inner["calls"]
        shutil.copy(next(tmp_path.glob("*.hwp")), tmp_path / "copy")
        copy = support.hwprof("report", tmp_path / "copy")
        assert "still running" not in copy.stdout and copy.returncode in (0, 2)
    assert support.report(next(tmp_path.glob("*.hwp")))["processes"][0]["state"] == "killed"


def test_damage_never_gives_more_than_one_line(tmp_path):
    run = support.profile([busy(), 300], BUSY, tmp_path, env={"HWPROF_STACKS": "all"})
    whole = run.recordings[0].read_bytes()
    filled = [offset for offset, byte in enumerate(whole) if byte]
    draw, refused = random.Random(1), 0
    for _ in range(100):
        damaged = bytearray(whole)
        for offset in draw.sample(filled[: draw.choice([300, 1500, len(filled)])], 4):
            damaged[offset] = draw.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        style = draw.choice(["stat", "table", "tree", "json", "csv"])
        done = support.hwprof("report", "--format", style, tmp_path / "damaged")
        assert done.returncode == 0 or (done.returncode, done.stderr.count("\n")) == (2, 1)
        refused += done.returncode == 2
    assert refused


def test_a_report_needs_none_of_the_binaries(tmp_path):
    program = shutil.copy(busy(), tmp_path / "gone")
    run = support.profile([program, 10], BUSY, tmp_path, env={"HWPROF_STACKS": "all"})
    assert "busy.c:" in support.hwprof("report", "--function", "inner", tmp_path).stdout
    program.unlink()
    assert support.function(run.report(), "inner")["calls"] == 40
    assert "no names for" in support.hwprof("report", tmp_path, check=True).stdout
