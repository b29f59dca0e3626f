"""Every version opens the recordings of format 1 whole. Never make these files again: a new format
gets fixtures of its own. tests/fixtures/README.md says what they hold."""

import json

import pytest

import support

FIXTURES = support.ROOT / "tests" / "fixtures" / "format-1"
NAMES = ["counted", "sampled"]


def assert_holds(actual, wanted, where="report"):
    """Later versions may add keys."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert_holds(actual[key], value, f"{where}.{key}")
    elif isinstance(wanted, list):
        assert len(actual) == len(wanted), where
        for index, pair in enumerate(zip(actual, wanted)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert actual == wanted, where


def hwprof(*arguments):
    return support.hwprof(*arguments, cwd=FIXTURES, check=True).stdout


def report(name):
    return json.loads(hwprof("report", "--format", "json", f"{name}.hwp"))


@pytest.mark.parametrize("name", [*NAMES, "quiet"])
def test_the_report_says_all_that_it_first_did(name):
    assert_holds(report(name), json.loads((FIXTURES / f"{name}.json").read_text()))


@pytest.mark.parametrize("name, tiny_calls", zip(NAMES, [20, 20_000_000]))
def test_the_figures_are_those_of_the_program(name, tiny_calls):
    rows = {row["name"]: row for row in report(name)["functions"]}
    calls = {"tiny": tiny_calls, "descend": 3, "leave": 1, "guard": 1, "resident": 1, "nap": 1}
    assert {name: row["calls"] for name, row in rows.items()} == calls
    assert (rows["resident"]["open"], rows["leave"]["unwound"]) == (1, 1)
    assert rows["nap"]["counters"]["time-ns"]["total"] >= 2_000_000
    assert rows["descend"]["counters"]["alloc-bytes"]["total"] == 300


@pytest.mark.parametrize("name", NAMES)
def test_every_record_of_the_ring_is_read(name):
    trace = json.loads(hwprof("export", "--format", "trace", "-o", "-", f"{name}.hwp"))
    calls = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    ended = [call for call in calls if not call["args"].get("open")]
    assert len(ended) == report(name)["ring"]["records"]
    sizes = [call["args"]["alloc-bytes"] for call in ended if call["name"] == "descend"]
    assert sorted(sizes) == [100, 200, 300]


def test_every_quiet_call_is_in_the_histogram_and_the_ring():
    quiet = report("quiet")
    assert support.function(quiet, "tiny")["counters"]["context-switches"]["zero_calls"] == 1000
    assert quiet["ring"] == {"records": 1006, "overwritten": 0}


def test_paths_and_native_stacks_are_read():
    assert "guard;leave " in hwprof(
        "export", "--format", "folded", "--event", "calls", "-o", "-", "counted.hwp"
    )
    assert "taken in 3 of 3 calls" in hwprof("report", "--function", "descend", "sampled.hwp")
