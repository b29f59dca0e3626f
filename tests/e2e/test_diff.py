"""hwprof diff and compare. Verdicts here rest on page faults and calls, which are exact."""

import functools
import json
import shlex

import pytest
import support

FUNCS = "fill,steady,*_helper"


@functools.cache
def runs(pages, count=4, calls=20, flags=(), events="page-faults", copy=0):
    """A directory of runs. `copy` tells apart two that are otherwise the same."""
    directory = support.scratch_directory()
    command = [support.build("diff/service.c", *flags), pages, calls]
    for _ in range(count):
        support.profile(command, FUNCS, directory, env={"HWPROF_EVENTS": events})
    return directory


def diff(*arguments, command="diff"):
    done = support.hwprof(command, "--format", "json", *arguments)
    assert done.returncode in (0, 1), done.stderr
    document = json.loads(done.stdout)
    assert document["failed"] == (done.returncode == 1)
    return document


def finding(document, name, event="page-faults"):
    return next(row for row in document["functions"] if row["name"] == name)["events"][event]


def test_change_has_its_size_interval_and_verdict():
    document = diff(runs(10), runs(15))
    fill = finding(document, "fill")
    assert (fill["verdict"], fill["runs"]) == ("worse", [4, 4])
    assert fill["change_percent"] == pytest.approx(50, abs=1)
    low, high = fill["interval_percent"]
    assert 40 < low < fill["change_percent"] < high < 60
    assert finding(document, "steady")["verdict"] == "no-clear-change"
    assert finding(diff(runs(15), runs(10)), "fill")["verdict"] == "better"


@pytest.mark.parametrize(
    "base, new, gate, status",
    [
        (10, 15, "page-faults=20%", 1),
        (10, 15, "Faults = 49.0 %", 1),
        (10, 15, "calls=0%,page-faults=20%", 1),
        (10, 15, "page-faults=60%", 0),
        (10, 15, "calls=0%", 0),
        (15, 10, "page-faults=0%", 0),
        (10, 10, "page-faults=0%", 0),
        (0, 10, "page-faults=500%", 1),
    ],
)
def test_gate_fails_only_on_a_significant_rise_past_its_limit(base, new, gate, status):
    done = support.hwprof("diff", "--fail-above", gate, runs(base), runs(new, copy=base == new))
    assert done.returncode == status, done.stdout + done.stderr
    assert ("FAILED: page-faults of fill" if status else "Passed") in done.stdout


def test_large_change_within_the_spread_of_the_runs_passes(tmp_path):
    for pages in (2, 10, 300):
        for recording in runs(pages, count=1).iterdir():
            (tmp_path / recording.name).symlink_to(recording)
    document = diff("--fail-above", "page-faults=20%", runs(10), tmp_path)
    assert finding(document, "fill")["change_percent"] > 50
    assert finding(document, "fill")["verdict"] == "no-clear-change" and not document["failed"]


def test_many_calls_do_not_make_up_for_too_few_runs():
    sides = [next(runs(pages, count=1, calls=300).iterdir()) for pages in (10, 15)]
    fill = finding(diff(*sides), "fill")
    assert fill["verdict"] == "too-few-runs" and "interval_percent" not in fill
    done = support.hwprof("diff", "--fail-above", "page-faults=1%", *sides)
    assert done.returncode == 0
    assert "Too few runs" in done.stdout and "Passed" not in done.stdout


def test_functions_are_matched_across_builds_and_the_others_are_listed():
    sides = runs(10), runs(10, flags=("-DRENAMED", "-O1", "-no-pie"))
    document = diff(*sides)
    assert sorted(row["name"] for row in document["functions"]) == ["fill", "steady"]
    assert [row["name"] for row in document["appeared"]] == ["new_helper"]
    assert [row["name"] for row in document["vanished"]] == ["old_helper"]
    text = support.hwprof("diff", *sides, check=True).stdout
    assert text.index("New") < text.index("new_helper") < text.index("Vanished")


def test_more_calls_change_the_total_and_not_the_mean():
    sides = runs(10), runs(10, calls=40)
    document = diff(*sides)
    assert finding(document, "fill")["verdict"] == "no-clear-change"
    assert finding(document, "fill", "calls")["change_percent"] == pytest.approx(100)
    total = finding(diff("--statistic", "total", *sides), "fill")
    assert total["change_percent"] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("statistic", ["self", "median", "p99"])
def test_other_statistics_see_the_change(statistic):
    fill = finding(diff("--statistic", statistic, runs(10), runs(15)), "fill")
    assert fill["change_percent"] == pytest.approx(50, abs=6)


def test_options_narrow_the_comparison():
    document = diff("--function", "fill", "--event", "faults", runs(10), runs(15))
    assert [(row["name"], list(row["events"])) for row in document["functions"]] == [
        ("fill", ["page-faults"])
    ]


def test_event_of_one_side_is_left_out_and_cannot_be_gated():
    sides = runs(10), runs(10, events="context-switches")
    document = diff(*sides)
    assert set(document["functions"][0]["events"]) == {"time-ns", "calls"}
    assert any("page-faults is left out" in warning for warning in document["warnings"])
    done = support.hwprof("diff", "--fail-above", "page-faults=5%", *sides)
    assert done.returncode == 2 and "in the new runs" in done.stderr


@pytest.mark.parametrize(
    "options, words",
    [
        (["--fail-above", "time-ns=0.1"], "EVENT=PCT%"),
        (["--fail-above", "time-ns=-5%"], "EVENT=PCT%"),
        (["--fail-above", ""], "empty"),
        (["--fail-above", "page-fauls=5%"], "page-faults"),
        (["--significance", "2"], "false alarm"),
        (["--function", "fil"], "fill"),
        (["third"], "two paths"),
    ],
)
def test_bad_usage_is_no_verdict(options, words):
    done = support.hwprof("diff", *options, runs(10), runs(15))
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def service(arguments):
    return f"{shlex.quote(str(support.build('diff/service.c')))} {arguments}"


def test_compare_runs_both_commands_and_keeps_the_runs(tmp_path):
    options = ["-f", "fill", "-e", "page-faults", "-r", "3", "-o", tmp_path / "kept"]
    commands = service("10"), service("$((10 + 5)) | cat")
    document = diff(*options, "--fail-above", "page-faults=20%", *commands, command="compare")
    assert document["failed"] and finding(document, "fill")["runs"] == [3, 3]
    assert document["took_turns"] and not diff(runs(10), runs(15))["took_turns"]
    again = diff(tmp_path / "kept/base", tmp_path / "kept/new")
    assert finding(again, "fill")["new"] == finding(document, "fill")["new"]
    done = support.hwprof("compare", *options, *commands)
    assert done.returncode == 2 and "already holds runs" in done.stderr


def test_compare_takes_turns_and_leaves_nothing_behind(tmp_path):
    commands = [f"echo {side} >> order; {service('1')}" for side in "AB"]
    options = ["-f", "fill,stedy", "-r", "4", "--warmup", "0"]
    env = {"TMPDIR": tmp_path}
    done = support.hwprof("compare", *options, *commands, cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "order").read_text().split() == list("ABBAABBA")
    assert [path.name for path in tmp_path.iterdir()] == ["order"]
    assert "served" not in done.stdout and "(4 runs)" in done.stdout
    assert done.stderr == "" and "In the new runs, stedy was not measured" in done.stdout


@pytest.mark.parametrize(
    "funcs, second, words",
    [
        ("fill", "false", "ended with status 1"),
        ("fill", "./no-such-program", "no-such-program"),
        ("fil", None, "fil"),
    ],
)
def test_compare_stops_at_a_run_that_is_of_no_use(funcs, second, words):
    done = support.hwprof("compare", "-f", funcs, service("1"), second or service("2"))
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
