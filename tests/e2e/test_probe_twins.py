"""The assembly fast path and the C probe, which HWPROF_PROBE=c selects, record the same."""

import json

import pytest
import support


def record(directory, probe, rounds, events, prefix=()):
    directory.mkdir()
    env = {"HWPROF_PROBE": probe, "HWPROF_EVENTS": events, "HWPROF_READ": "rdpmc"}
    command = [support.build("probe/mixed.c"), rounds]
    run = support.profile(command, "shape_*", directory, env=env, prefix=prefix)
    assert run.returncode == 0, run.stderr
    return run


def record_both(directory, *how):
    return [record(directory / probe, probe, *how) for probe in ("auto", "c")]


def counts(run):
    keys = "calls", "measured", "unwound", "open"
    return {
        (row["name"], thread["thread"]): [thread[key] for key in keys]
        for row in run.report()["functions"]
        for thread in row["threads"]
    }


def records(run, event):
    """Each thread's calls in the order of their start, with their depth and their count."""
    trace = support.hwprof("export", "--format", "trace", "-o", "-", run.directory, check=True)
    calls = [call for call in json.loads(trace.stdout)["traceEvents"] if call["ph"] == "X"]
    listed, open_ends = [], []
    for call in sorted(calls, key=lambda c: (c["tid"] != c["pid"], c["ts"], -c["dur"])):
        open_ends = [end for end in open_ends if end > call["ts"]]
        listed.append((call["name"], len(open_ends), call["args"][event]))
        open_ends.append(call["ts"] + call["dur"] - 0.002)  # both are rounded to 1 ns
    return listed


def test_counts_and_records_are_the_same(tmp_path):
    assembly, c = record_both(tmp_path, 600, "allocs")
    assert counts(assembly) == counts(c)
    assert counts(c)["shape_leaf", 1] == [1500 + 600 + 200 + 120] * 2 + [0, 0]
    assert records(assembly, "allocs") == records(c, "allocs")
    assert len(records(c, "allocs")) == sum(calls for calls, *_ in counts(c).values())


@pytest.mark.slow
def test_hardware_counts_are_the_same_on_a_simulated_pmu(tmp_path):
    assembly, c = record_both(tmp_path, 6, "instructions,branch-misses", support.simpmu())
    # Not CPU time in between: each simulated step is a switch, which rules out any fast path.
    another_order = "branch-misses,go-blocked-ns,instructions"
    reordered = record(tmp_path / "reordered", "auto", 6, another_order, support.simpmu())
    for run in assembly, reordered:
        assert counts(run) == counts(c)
        assert records(run, "branch-misses") == records(c, "branch-misses")
    shares = []
    for run in assembly, reordered, c:
        report = run.report()
        leaf = support.function(report, "shape_leaf")["counters"]
        assert leaf["instructions"]["p50"] == pytest.approx(402, 0.03)
        shares += [e["probe_share"] for e in report["events"] if e["name"] == "instructions"]
    # The C runs more code around a call, and the order of events does not bring it in.
    assert abs(shares[1] - shares[0]) <= 10 < shares[2] - shares[0]
