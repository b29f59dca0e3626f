"""`hwprof diff` of sampled runs."""

import json
import random
import re

import pytest

import exports
import support
from live_support import refusal
from synthetic_samples import Samples

USUAL = {"main;parse": 400, "main;render;+blend": 300, "main;render": 200, "main;log": 100}
WHOLE = "[whole program]"


def side(runs, stacks=USUAL, *, seed, fsync=100, **settings):
    """Each run's speed differs by 2%, and each count has its sampling error."""
    folder, chance = support.scratch_directory(), random.Random(seed)
    for run in range(runs):
        samples, speed = Samples(**settings), chance.gauss(1, 0.02)
        thread = samples.thread().waiting("main;commit", "fsync", fsync)
        for stack, count in stacks.items():
            thread.on_cpu(stack, round(chance.gauss(speed * count, count**0.5)))
        samples.save(folder / f"{run}.hwp")
    return folder


def diff(*arguments):
    done = support.hwprof("diff", "--format", "json", *arguments)
    return done.returncode, json.loads(done.stdout)


def verdicts(result, wanted=("worse", "better")):
    return {
        (function["name"], event): finding["verdict"]
        for function in result["functions"]
        for event, finding in function["events"].items()
        if finding["verdict"] in wanted
    }


def test_what_rose_and_fell_is_found_with_its_callers():
    changed = USUAL | {"main;render;+blend": 900, "main;parse": 150}
    _, result = diff(side(10, seed=1), side(10, changed, seed=2, fsync=400))
    found = verdicts(result)
    assert found["blend", "cpu-self"] == found["render", "cpu"] == "worse"
    assert (found["parse", "cpu-self"], found["commit", "off-cpu"]) == ("better", "worse")
    assert ("render", "cpu-self") not in found and ("log", "cpu") not in found
    assert [function["name"] for function in result["functions"]][:2] == [WHOLE, "blend"]
    low, high = result["functions"][1]["events"]["cpu-self"]["interval_percent"]
    assert result["sampled"] and 100 < low < 200 < high < 350


def test_equal_runs_raise_no_alarm():
    for seed in range(0, 12, 2):
        status, result = diff("--fail-above", "0%", side(5, seed=seed), side(5, seed=seed + 1))
        assert (status, verdicts(result)) == (0, {})
        assert verdicts(result, ["no-clear-change"])


def test_one_run_a_side_shows_the_change_beyond_sampling_error_and_gives_no_verdict():
    sides = side(1, seed=1), side(1, USUAL | {"main;parse": 800}, seed=2)
    _, result = diff(*sides)
    own = {row["name"]: row["events"].get("cpu-self") for row in result["functions"]}
    assert verdicts(result) == {} and not own["blend"]["exceeds_sampling_error"]
    low, high = own["parse"]["sampling_interval_percent"]
    assert own["parse"]["exceeds_sampling_error"] and 30 < low < 100 < high < 200
    text = support.hwprof("diff", *sides, check=True).stdout
    assert "too few runs (higher)" in text.split("\nparse\n")[1].splitlines()[0]


def test_the_gate_fails_on_a_rise_or_on_a_named_function_that_is_gone():
    base, slower = side(10, seed=1), side(10, USUAL | {"main;log": 600}, seed=2)
    renamed = side(10, {stack.replace("log", "trace"): n for stack, n in USUAL.items()}, seed=3)
    done = support.hwprof("diff", "--fail-above", "cpu=50%", base, slower)
    assert done.returncode == 1 and "FAILED: cpu of log is" in done.stdout
    assert diff("--fail-above", "cpu=50%", "--function", "parse", base, slower)[0] == 0
    assert diff("--fail-above", "5%", "--function", WHOLE, base, slower)[0] == 1
    status, result = diff("--fail-above", "cpu=50%", base, renamed)
    assert status == 0 and {gap["name"] for gap in result["unchecked"]} == {"log", "trace"}
    assert diff("--fail-above", "cpu=50%", "--function", "log", base, renamed)[0] == 1


def test_a_longer_attach_is_no_regression():
    doubled = {stack: 2 * count for stack, count in USUAL.items()}
    longer = side(10, doubled, seed=2, fsync=200, duration_ms=2000, attached=True)
    assert verdicts(diff(side(10, seed=1, attached=True), longer)[1]) == {}
    whole_runs = side(10, seed=1), side(10, doubled, seed=2, duration_ms=2000)
    assert verdicts(diff(*whole_runs)[1])[WHOLE, "cpu"] == "worse"


@pytest.mark.parametrize(
    "base, new, interval",
    [
        ([1, 2, 30], [900, 20_000, 9_000_000], "too wide to tell"),
        ([1000, 1001, 1002], [7_000_000, 8_000_000, 9_000_000], " or more"),
    ],
)
def test_an_interval_without_a_useful_upper_end_says_so(base, new, interval):
    sides = [support.scratch_directory() for _ in range(2)]
    for folder, counts in zip(sides, (base, new)):
        for count in counts:
            samples = Samples()
            samples.thread().on_cpu("main", count)
            samples.save(folder / f"{count}.hwp")
    text = support.hwprof("diff", *sides, check=True).stdout
    assert "-fold" in text and interval in text and "e+" not in text
    head, *rows = (line for line in text.splitlines() if line.startswith("  "))
    verdicts_at = {re.search("no clear change|worse|same", row).start() for row in rows}
    assert verdicts_at == {head.index("verdict")}


def test_what_cannot_be_compared_is_refused():
    base = side(1, seed=1)
    assert "no stack samples" in refusal("diff", base, *exports.shop().recordings)
    assert "same privileges" in refusal("diff", base, side(1, seed=2, method="ptrace"))
    assert "only cpu, cpu-self and off-cpu" in refusal("diff", "--event", "calls", base, base)
    assert "no calls" in refusal("diff", "--statistic", "p99", base, base)
    assert "did you mean 'parse'" in refusal("diff", "--function", "prase", base, base)


def test_compare_samples_when_no_function_is_named():
    support.need_stacks_in_system_calls()
    program = support.build("live/obedient.c")
    commands = [f"echo burn {ms} | {program}" for ms in (20, 160)]
    options = ["-r", "3", "-w", "0", "--format", "json"]
    done = support.hwprof("compare", *options, *commands, check=True)
    (burn,) = (row for row in json.loads(done.stdout)["functions"] if row["name"] == "burn")
    assert burn["events"]["cpu"]["runs"] == [3, 3]
    assert burn["events"]["cpu"]["new"] == pytest.approx(160e6, rel=0.25)


@pytest.mark.parametrize("program", ["/usr/bin/app", "/tmp/new"])
def test_a_function_that_lost_its_name_is_not_taken_for_gone(program):
    stripped = {"main;app+0x1200": 400, "main;render": 500, "main;app+0x1400": 100}
    named, nameless = side(5, seed=1), side(5, stripped, seed=2, program=program)
    for sides in [(named, nameless), (nameless, named)]:
        _, result = diff(*sides)
        assert {function["name"] for function in result["functions"]} == {
            WHOLE,
            "main",
            "render",
            "commit",
        }


@pytest.mark.parametrize("runs", [1, 5])
def test_a_selected_function_that_lost_its_name_is_not_comparable(runs):
    stripped = {"main;app+0x1200": 400, "main;render": 500, "main;app+0x1400": 100}
    named, nameless = side(runs, seed=1), side(runs, stripped, seed=2)
    for sides, lacking in [((named, nameless), "new"), ((nameless, named), "base")]:
        status, result = diff("--function", "parse", "--fail-above", "cpu=10%", *sides)
        (function,), (gap,) = result["functions"], result["unchecked"]
        for finding in function["events"].values():
            assert (finding["verdict"], finding[f"{lacking}_bound"]) == ("not-comparable", "lower")
        assert status == 1 and gap["fails"] and "symbols" in gap["reason"]
        text = support.hwprof("diff", "--function", "parse", *sides, check=True).stdout
        assert "not comparable" in text and " 0 ns" not in text and "-100" not in text
