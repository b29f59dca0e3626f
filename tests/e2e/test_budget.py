"""What a budget gives up where counting alone costs more, and how reports mark that."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import support
from attach_support import changed_files, line_host

PATTERNS = "tiny_*,reque*,recur*,in_*"  # none names a function exactly
TINY_CALLS = 1000  # of each tiny function in a request
only_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs an x86-64 CPU")


def program():
    return support.build("budget/requests.c")


@contextmanager
def server(directory, funcs=PATTERNS, threads=0, prefix=(), budget="1%"):
    library = support.preload(funcs, {"HWPROF_BUDGET": budget, "HWPROF_KEEP_ENDED": "all"})
    with line_host([*prefix, *library, program(), threads], directory) as host:
        yield host


def is_marked(row):
    return any(caveat["kind"] == "budget" for caveat in row.get("caveats", ()))


def serve_until(host, condition, what):
    """Returns the number of requests so far, and the report."""

    def step():
        served = int(host.ask("serve 300"))
        report = host.report()
        return condition(report) and (served, report)

    return support.wait_for(step, what)


def serve_until_taken_off(host, count=32):
    def has_enough(report):
        rows = [row for row in report["functions"] if row["name"].startswith("tiny_")]
        return sum(map(is_marked, rows)) >= count

    return serve_until(host, has_enough, "the probes to come off")


def test_hot_small_functions_lose_their_probes_and_the_others_stay_exact(tmp_path):
    with server(tmp_path, PATTERNS + ",tiny_10") as host:
        serve_until_taken_off(host, 31)
        _, before = serve_until(
            host, lambda report: is_marked(support.function(report, "recurse")), "the recursion"
        )
        served, after = int(host.ask("serve 10000")), host.report()
    tiny, named, request = (support.function(after, n) for n in ("tiny_11", "tiny_10", "request"))
    assert tiny["calls"] == support.function(before, "tiny_11")["calls"] < served * TINY_CALLS
    spent = tiny["counters"]["time-ns"]
    is_rough = spent.get("estimated") and spent["total"] and not spent.get("interval", [0])[0]
    assert (tiny["calls_bound"], spent["bound"]) == ("lower", "neither" if is_rough else "lower")
    assert (named["calls"], request["calls"]) == (served * TINY_CALLS, served)
    assert "calls_bound" not in named and "calls_bound" not in request

    table = support.hwprof("report", tmp_path, check=True)
    [line] = [line for line in table.stdout.splitlines() if " tiny_11 [budget] [for " in line]
    assert line.lstrip().startswith(">")
    assert "taken off to hold the budget" in " ".join((table.stdout + table.stderr).split())


def test_a_budget_that_pays_for_counting_takes_no_probe_off(tmp_path):
    with server(tmp_path, "reque*") as host:
        served = int(host.ask("serve 5000"))
        [row] = host.report()["functions"]
    assert row["calls"] == served and not is_marked(row)


@only_x86
def test_probes_come_off_while_other_threads_run_the_functions(tmp_path):
    with server(tmp_path, threads=3) as host:
        serve_until_taken_off(host)
        host.ask("serve 100")
        assert " rwxp " not in Path(f"/proc/{host.pid}/maps").read_text()


def test_probes_that_cannot_come_off_safely_stay_and_the_report_says_so(tmp_path):
    with server(tmp_path, threads=1, prefix=support.confine("write-xor-exec")) as host:
        _, report = serve_until(
            host, lambda report: "may not hold" in str(report["warnings"]), "the warning"
        )
    assert not any(map(is_marked, report["functions"]))


@only_x86
@pytest.mark.parametrize("call, threads", [("mprotect", 0), ("mprotect", 1), ("futex", 1)])
def test_no_inherited_filter_kills_a_host_whose_probes_should_come_off(tmp_path, call, threads):
    prefix = [support.build("budget/killing_filter.c"), call]
    with server(tmp_path, threads=threads, prefix=prefix) as host:
        host.ask("exhaust 0")  # so that it cannot open /proc/self/mem
        serve_until(host, lambda report: "may not hold" in str(report["warnings"]), "the warning")


def test_a_reset_and_a_fork_keep_the_word_that_probes_are_off(tmp_path):
    with server(tmp_path) as host:
        serve_until_taken_off(host)
        host.hwprof("reset", host.pid)
        host.ask("fork 1")
        for recording in tmp_path.glob("*.hwp"):
            report = support.report(recording)
            assert "were taken off" in str(report["warnings"])
            assert not any(row["name"].startswith("tiny_") for row in report["functions"])
        refusal = support.hwprof("explain", "tiny_11", tmp_path)
        assert refusal.returncode and "taken off to hold the budget" in refusal.stderr


@pytest.mark.parametrize("threads", [0, pytest.param(1, marks=only_x86)])
def test_an_attached_process_loses_probes_too_and_gets_them_back_by_name(tmp_path, threads):
    with line_host([program(), threads], tmp_path) as host:
        host.attach(PATTERNS, "--budget", "2%")
        serve_until_taken_off(host)
        host.attach("tiny_11")
        before = host.calls("tiny_11")
        host.ask("serve 100")
        added = host.calls("tiny_11") - before
        assert added >= 100 * TINY_CALLS if threads else added == 100 * TINY_CALLS
        host.detach()
        assert not changed_files(host.pid)
        host.ask("serve 10")
        assert is_marked(support.function(host.report(), "tiny_11"))


def test_only_as_many_short_children_are_recorded_as_the_budget_pays_for(tmp_path):
    with server(tmp_path) as host:
        host.ask("fork 100")
        report = host.report()
        row, recorded = support.function(report, "in_child"), len(list(tmp_path.glob("*.hwp"))) - 1
        assert 0 < row["calls"] == recorded < 50 and row["calls_bound"] == "lower"
        assert is_marked(row) and "only some are recorded" in str(report["warnings"])


def test_a_deferred_child_that_lives_long_gets_its_recording(tmp_path):
    with server(tmp_path, budget="2%") as host:
        host.ask("fork 30")
        before = set(tmp_path.glob("*.hwp"))
        host.ask("long 1")
        [recording] = set(tmp_path.glob("*.hwp")) - before
    assert support.function(support.report(recording), "in_long_child")["calls"] > 0


def test_every_child_is_recorded_once_a_function_is_named(tmp_path):
    with server(tmp_path, "tiny_*,in_child") as host:
        host.ask("fork 20")
        row = support.function(host.report(), "in_child")
    assert row["calls"] == 20 and not is_marked(row)


def test_percentiles_weigh_each_measured_call_by_the_calls_that_it_stands_for(tmp_path):
    """The slow calls are all measured, and are over 1% of the sample, but few of the calls."""
    with server(tmp_path, "uneven") as host:
        host.ask("phases 50")
        row = support.function(host.report(), "uneven")
    time = row["counters"]["cpu-time-ns"]
    assert row["calls"] == 50 * 2001 and row["measured"] < 50 * 100
    assert time["p99"] < time["max"] / 10
